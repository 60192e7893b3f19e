//! Real tmux, with a server of the sandbox's own.

use crate::support::{Sandbox, Signal, wait_until};
use indoc::indoc;
use serde_json::json;

/// Each member works until its file appears in the sandbox.
const AGENT: &str = indoc! {r#"
    part=$(printf %s "$FLOW_STEP" | sed 's/.*\[\(.\).*/\1/')
    case $FLOW_STEP$FLOW_JUDGE in
      split) cat $SANDBOX/plan ;;
      *1) echo '{"pass": true}' ;;
      integrate) echo 'NO CHANGE: the members only wait' ;;
      work*) echo "Working on $part"; await $part; [ ! -s $SANDBOX/$part ] ;;
    esac
"#};
const TEAM: [&str; 6] = [
    "run",
    "team",
    "build it",
    "--tmux",
    "--answer",
    "approval=approve",
];

struct Tmux(Sandbox);

impl Tmux {
    fn new(parts: &[&str]) -> Self {
        let tasks: Vec<_> = parts
            .iter()
            .map(|id| json!({"id": id, "goal": "Go", "edit": [&id[..1]], "accept": ["Done"]}))
            .collect();
        let sandbox = Sandbox::new()
            .agent(AGENT)
            .program(&which::which("tmux").expect("tmux is installed"))
            .env("LANG", "C.UTF-8");
        let sockets = sandbox.path("../tmp");
        Self(
            sandbox
                .env("TMUX_TMPDIR", sockets.to_str().unwrap())
                .file(
                    "../plan",
                    json!({"strategy": "parallel", "design": "", "tasks": tasks}).to_string(),
                )
                .git(),
        )
    }

    fn panes(&self, format: &str) -> Vec<String> {
        let mut panes: Vec<String> = self
            .0
            .sh(&format!(
                "tmux list-panes -a -F '{format}' 2>/dev/null || true"
            ))
            .lines()
            .map(Into::into)
            .collect();
        panes.sort();
        panes
    }

    #[track_caller]
    fn shows(&self, titles: &[&str]) {
        wait_until(&format!("the titles are {titles:?}"), || {
            self.panes("#{pane_title}")
                .iter()
                .filter(|title| title.starts_with('['))
                .eq(titles)
        });
    }

    fn pane(&self, title: &str) -> String {
        self.panes("#{pane_title} #{pane_id}")
            .iter()
            .find_map(|pane| pane.strip_prefix(title))
            .unwrap()
            .trim()
            .into()
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        self.0.sh("tmux kill-server 2>/dev/null || true");
    }
}

#[test]
#[ignore = "needs tmux"]
fn panes_are_titled_reused_and_gone_at_the_end() {
    let tmux = Tmux::new(&["a", "b", "c", "d", "e#(touch pwned);"]);
    let (sandbox, mut flow) = (&tmux.0, tmux.0.spawn(&TEAM));
    flow.wait_for_stderr("tmux attach -t flow-");
    tmux.shows(&[
        "[busy] work[a]",
        "[busy] work[b]",
        "[busy] work[c]",
        "[busy] work[d]",
    ]);
    let first = tmux.pane("[busy] work[a]");
    wait_until("the pane shows the log", || {
        sandbox
            .sh(&format!("tmux capture-pane -p -t {first}"))
            .contains("Working on a")
    });

    sandbox.write("../a", "");
    let fifth = "[busy] work[e＃(touch pwned);]";
    tmux.shows(&["[busy] work[b]", "[busy] work[c]", "[busy] work[d]", fifth]);
    assert_eq!(tmux.pane(fifth), first);
    sandbox.write("../b", "");
    // The member must not find the file before it has its content.
    sandbox.sh("echo fail > ../draft; mv ../draft ../c");
    sandbox.sh(&format!(
        "tmux kill-pane -t {}",
        tmux.pane("[busy] work[d]")
    ));
    tmux.shows(&[fifth, "[failed] work[c]", "[idle] work[b]"]);

    sandbox.sh("touch ../d ../e");
    flow.wait().code(1);
    assert!(sandbox.steps().contains("work[d]:done"));
    assert_eq!(tmux.panes("#{pane_title}"), [""; 0]);
}

#[test]
#[ignore = "needs tmux"]
fn inside_tmux_the_panes_open_beside_flow_and_leave_the_window_as_it_was() {
    let tmux = Tmux::new(&["a", "b"]);
    tmux.0.sh("tmux new-session -d -x 160 -y 40 sh -c 'flow run team go --tmux --answer approval=approve </dev/null; touch ../ended; await never'");
    tmux.shows(&["[busy] work[a]", "[busy] work[b]"]);
    assert_eq!(tmux.panes("#{window_id}"), ["@0"; 3]);
    tmux.0.sh("touch ../a ../b");
    wait_until("the run has ended", || tmux.0.exists("../ended"));
    assert_eq!(tmux.panes("#{pane_id} #{pane-border-status}"), ["%0 off"]);
}

#[test]
#[ignore = "needs tmux"]
fn a_dead_runs_panes_are_cleared_and_those_of_a_live_or_kept_one_are_not() {
    let tmux = Tmux::new(&["a"]);
    let sandbox = &tmux.0;
    sandbox.write(".flow/playbooks/quick.toml", "steps.a.run = 'true'");
    let mut flow = sandbox.spawn(&TEAM);
    tmux.shows(&["[busy] work[a]"]);
    sandbox.run(&["run", "quick", "--tmux"]).code(0);
    tmux.shows(&["[busy] work[a]"]);

    flow.signal(Signal::KILL);
    flow.wait();
    tmux.shows(&["[stale] work[a]"]);
    sandbox.run(&["run", "quick"]).code(0);
    assert_eq!(tmux.panes("#{pane_title}"), [""; 0]);

    sandbox.write("../a", "");
    sandbox
        .run(&["resume", "build-it", "--tmux", "--keep-team"])
        .code(0);
    sandbox.run(&["run", "quick"]).code(0);
    tmux.shows(&["[idle] integrate"]);
    sandbox.run(&["clean"]).code(0);
    assert_eq!(tmux.panes("#{pane_title}"), [""; 0]);
}

#[test]
#[ignore = "needs tmux"]
fn another_projects_panes_and_files_are_left_alone() {
    let tmux = Tmux::new(&["a"]);
    let sandbox = &tmux.0;
    sandbox.write("../other/file", "mine");
    sandbox.sh("mkdir -p .flow/runs; ln -s $SANDBOX/other/file .flow/runs/tmux");
    let mut flow = sandbox.spawn(&TEAM);
    tmux.shows(&["[busy] work[a]"]);
    flow.signal(Signal::KILL);
    flow.wait();
    tmux.shows(&["[stale] work[a]"]);
    sandbox.run(&["-C", "../other", "clean"]).code(0);
    tmux.shows(&["[stale] work[a]"]);
    assert_eq!(sandbox.read("../other/file"), "mine");
}

#[test]
fn without_tmux_flow_says_so_and_runs() {
    Sandbox::new()
        .job("steps.a.run = 'true'")
        .run(&["run", "job", "--tmux"])
        .code(0)
        .stderr_has("tmux is not installed");
}
