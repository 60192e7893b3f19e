//! Tests of other pages, once more with the sandbox on.

use crate::support::confined;
use crate::{crashes, processes};

macro_rules! again {
    ($($module:ident::$test:ident),+ $(,)?) => {
        $(#[test]
        #[ignore = "needs bubblewrap"]
        fn $test() {
            confined($module::$test);
        })+
    };
}

again!(
    crashes::random_kills_repeat_nothing_skip_nothing_and_leave_the_same_tree,
    crashes::half_a_landing_and_half_an_undo_are_finished_by_resume,
    crashes::an_answer_that_was_not_yet_judged_is_not_paid_for_again,
    crashes::clean_keeps_the_worktree_of_a_crashed_writer,
    processes::whatever_signal_ends_flow_nothing_is_left_and_others_are_untouched,
    processes::stop_ends_a_run_from_another_terminal,
    processes::resume_ends_what_a_killed_supervisor_left,
    processes::children_with_no_environment_do_not_outlive_a_killed_supervisor,
    processes::flows_own_git_does_not_outlive_it,
    processes::a_second_ctrl_c_kills_at_once,
    processes::ctrl_z_suspends_the_children_too,
    processes::a_server_that_holds_the_pipe_ends_with_its_step,
    processes::a_step_that_runs_too_long_is_ended,
    processes::an_agent_that_prints_its_result_and_never_exits_is_done,
    processes::a_stream_that_stops_with_no_result_times_out_and_is_retried,
);

#[test]
#[ignore = "needs bubblewrap"]
fn a_program_that_is_interrupted_has_its_last_words() {
    confined(|| {
        let script =
            "trap 'sleep 0.2; echo Closing; exit' INT; touch $SANDBOX/started; await never";
        let sandbox = crate::support::Sandbox::new().job(&format!("steps.a.run = {script:?}"));
        let mut flow = sandbox.spawn(&["run", "job"]);
        flow.wait_until("it runs", || sandbox.exists("../started"));
        flow.signal(crate::support::Signal::INT);
        flow.wait().code(130);
        sandbox.run(&["logs"]).stdout_has("Closing");
    });
}
