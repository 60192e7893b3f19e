//! The same cases for each real agent program, talking to a scripted model: first with a clean
//! home, then with one that is lived in. Where programs differ, docs/providers.md says what is right.

/// A test for each of `$case`, which is a function of the module `$file`.
macro_rules! cases {
    ($setup:expr, $file:ident: $($case:ident),+) => {
        $(#[test]
        #[ignore = "needs scripts/install-agents"]
        fn $case() {
            crate::conformance::$file::$case($setup);
        })+
    };
}

macro_rules! clean_cases {
    ($module:ident, $agent:ident) => {
        mod $module {
            cases!(
                super::Setup::Clean(crate::support::Agent::$agent),
                basics: a_writer_reads_the_run_and_writes_its_own_files,
                an_edit_out_of_scope_is_refused_or_caught,
                a_writer_starts_in_its_dir_and_reaches_its_whole_scope,
                a_reader_changes_nothing,
                a_structured_answer_is_reworked_in_the_same_conversation,
                a_step_continues_another_and_has_the_team_tools,
                out_of_turns_fails_the_step,
                a_bad_login_is_not_retried,
                a_rate_limit_is_retried,
                a_server_that_is_down_is_retried,
                cancelling_leaves_no_survivor
            );
        }
    };
}

/// For a file of `homes` that has a `HOME`.
macro_rules! lived_in_cases {
    () => {
        lived_in_cases!(in_place, InPlace);
        lived_in_cases!(in_a_worktree, Worktree);
    };
    ($module:ident, $place:ident) => {
        mod $module {
            use crate::conformance::{Place, Setup};

            const SETUP: Setup = Setup::LivedIn(&super::HOME, Place::$place);

            cases!(
                SETUP,
                basics: a_writer_reads_the_run_and_writes_its_own_files,
                an_edit_out_of_scope_is_refused_or_caught,
                a_reader_changes_nothing,
                out_of_turns_fails_the_step
            );
            cases!(
                SETUP,
                lived_in: a_writer_keeps_to_its_workspace_and_edits_dot_files,
                the_users_denials_hold,
                a_role_has_the_guide_and_the_servers_skills_and_effort_that_it_names,
                a_role_has_no_server_or_skill_that_it_does_not_name,
                an_untrusted_checkout_gives_no_trust,
                every_team_tool_works,
                a_conversation_goes_on_in_the_new_steps_folder
            );
        }
    };
}

mod basics;
mod command;
pub mod homes;
mod lived_in;
mod setup;
mod table;

use setup::{Place, Setup};

clean_cases!(claude, Claude);
clean_cases!(codex, Codex);
clean_cases!(gemini, Gemini);
clean_cases!(opencode, Opencode);
