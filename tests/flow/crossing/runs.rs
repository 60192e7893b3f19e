//! What flow is asked to do, and what each command must then have done.

use super::World;
use crate::support::{Background, Outcome, Sandbox};
use serde_json::Value;

/// Every run has the same task, so runs compete for one branch name. The input `name` tells them apart.
const TASK: &str = "same";

/// The accepted work of a round is the file `NAME.ROUND`. A losing entrant's work is not accepted,
/// and neither is a file outside `edit`. The agent writes by full path, and makes missing folders.
const AGENT: &str = r#"
    signals=$SANDBOX/signals; here=$PWD; cat > /dev/null
    if [ -e $signals/$NAME.hold ]; then
        touch $signals/$NAME.held
        while [ -e $signals/$NAME.hold ]; do sleep 0.02; done
    fi
    mkdir -p "$here"
    echo work > "$here/$NAME.$(cat $signals/$NAME.round)"
    case $FLOW_STEP in *loser*) echo bad > "$here/$NAME.rejected"; esac
    if [ -n "$STRAYS" ] && mkdir $signals/$NAME.strayed 2>&-; then echo bad > "$here/stray"; fi
    echo Done"#;

const WRITER: &str = "role = 'worker', prompt = 'Go'";
const PLAYBOOKS: [&str; 4] = ["in-place", "worktree", "contest", "outer"];

/// What flow may say when it cannot do as it is asked. Each names a cause that the user has brought about.
const GOOD_REASONS: [&str; 7] = [
    "if you have moved the project",
    "something keeps deleting the run's worktrees",
    "is changing",
    "has moved since the run began",
    "nothing was undone",
    "is no longer that of run",
    "git no longer has the commit",
];

pub struct Run {
    pub name: String,
    pub id: String,
    is_on_branch: bool,
    round: usize,
    /// Set while its agent waits for the test.
    process: Option<Background>,
    /// Whether the project has been renamed under that process.
    pub was_moved: bool,
}

pub fn project() -> Sandbox {
    let playbook = |work: &str| {
        format!(
            "inputs.name = {{ default = '' }}
            roles.worker.tools = ['read', 'edit']
            steps.work = {{ {work}, env.NAME = '{{{{ inputs.name }}}}' }}
            steps.pause = {{ needs = 'work', gate = 'Go on?' }}"
        )
    };
    let entrants = "for_each = [{ id = 'loser' }, { id = 'winner' }], pick = 'smallest'";
    let sandbox = Sandbox::new()
        .script("../bin/agent", AGENT)
        .file("../signals/.keep", "")
        .config("provider = 'script'\nproviders.script.command = ['agent']")
        .playbook("in-place", &playbook(WRITER))
        .playbook(
            "worktree",
            &playbook(&format!("{WRITER}, edit = 'run*', env.STRAYS = 'yes'")),
        )
        .playbook(
            "contest",
            &playbook(&format!(
                "{WRITER}, {entrants}, rework = 0, accept.run = '! ls $NAME.rejected'"
            )),
        )
        .playbook("outer", &playbook("playbook = 'inner', edit = 'run*'"))
        .playbook(
            "inner",
            &format!(
                "roles.worker.tools = ['read', 'edit']
                steps.write = {{ {WRITER} }}
                steps.pause = {{ needs = 'write', gate = 'Go on?' }}"
            ),
        )
        .file("a", "old\n")
        .git();
    sandbox.sh("echo old > b; git add b; git commit --quiet --message Second");
    sandbox
}

impl World {
    pub fn status(&self, run: usize) -> Value {
        let asked = self.sandbox.run(&["status", &self.runs[run].id, "--json"]);
        asked.code(0).json()
    }

    pub fn pick_run(&mut self, fits: impl Fn(&Run) -> bool) -> Option<usize> {
        let fitting = (0..self.runs.len()).filter(|&run| fits(&self.runs[run]));
        self.rng.choice(fitting.collect::<Vec<_>>())
    }

    pub fn start_run(&mut self) {
        let name = self.unique("run");
        let playbook = self.rng.choice(PLAYBOOKS).unwrap();
        let is_on_branch = self.rng.u8(..4) > 0;
        let input = format!("name={name}");
        let mut args = vec!["run", playbook, TASK, "--set", &input];
        args.extend(is_on_branch.then_some("--branch"));
        args.extend((self.has_sandbox && self.rng.bool()).then_some("--sandbox"));
        println!("flow {args:?}");

        let signal = |ending: &str| format!("../signals/{name}.{ending}");
        self.sandbox.write(signal("round"), "0");
        self.sandbox.write(signal("hold"), "");
        let mut flow = self.sandbox.spawn(&args);
        crate::support::wait_until("the agent works, or the run is refused", || {
            self.sandbox.exists(signal("held")) || !flow.is_running()
        });
        if !flow.is_running() {
            return assert_has_good_reason(&flow.wait());
        }
        self.runs.push(Run {
            id: self.sandbox.status()["id"].as_str().unwrap().into(),
            name,
            is_on_branch,
            round: 0,
            process: Some(flow),
            was_moved: false,
        });
        if self.rng.bool() {
            self.release(self.runs.len() - 1);
        }
    }

    pub fn advance_run(&mut self) {
        let Some(run) = self.pick_run(|_| true) else {
            return;
        };
        if let Some(flow) = &mut self.runs[run].process
            && self.rng.u8(..4) == 0
        {
            println!("kill {}", flow.pid());
            flow.kill();
        }
        if self.runs[run].process.is_some() {
            self.release(run);
        } else {
            self.resume(run, &[]);
        }
    }

    /// Lets the agent go on, and waits until the run has reached its gate.
    fn release(&mut self, run: usize) {
        let Run { name, process, .. } = &mut self.runs[run];
        println!("release {name}");
        let Some(flow) = process.take() else { return };
        std::fs::remove_file(self.sandbox.path(format!("../signals/{name}.hold"))).unwrap();
        let ended = flow.wait();
        match ended.status.code() {
            None | Some(3) => {}
            _ if self.runs[run].was_moved => _ = ended.says("if you have moved the project"),
            _ => assert_has_good_reason(&ended),
        }
    }

    /// Approves the gates that are open. Gives whether the run can go any further.
    fn resume(&mut self, run: usize, flags: &[&str]) -> bool {
        let status = self.status(run);
        if status["undone"] == true || (status["status"] == "succeeded" && flags.is_empty()) {
            return false;
        }
        let gates = status["waiting"].as_array().unwrap().iter();
        let answers: Vec<String> = gates
            .map(|gate| format!("--answer={}=approve", gate.as_str().unwrap()))
            .collect();
        let mut args = vec!["resume", &self.runs[run].id];
        args.extend(flags);
        args.extend(
            answers
                .iter()
                .map(String::as_str)
                .filter(|_| flags.is_empty()),
        );
        println!("flow {args:?}");

        let before = self.branch_tips();
        let ended = self.sandbox.run(&args);
        match ended.status.code() {
            Some(0) => self.assert_delivered(run, &before),
            Some(3) => assert_eq!(self.branch_tips(), before),
            _ => {
                assert_has_good_reason(&ended);
                assert_eq!(self.branch_tips(), before);
            }
        }
        ended.status.code() == Some(3) || ended.stdout.contains(USER_HAS_COMMITTED)
    }

    pub fn follow_up(&mut self) {
        let Some(run) = self.pick_run(|run| run.process.is_none()) else {
            return;
        };
        while self.resume(run, &[]) {}
        if self.status(run)["status"] != "succeeded" {
            return;
        }
        let round = self.runs[run].round + 1;
        let file = format!("../signals/{}.round", self.runs[run].name);
        self.sandbox.write(&file, round.to_string());
        if self.resume(run, &["--from", "work", "--note", "One more"]) {
            self.runs[run].round = round;
        } else if self.status(run)["status"] == "succeeded" {
            self.sandbox.write(&file, (round - 1).to_string());
        }
    }

    pub fn undo(&mut self) {
        let Some(run) = self.pick_run(|run| run.process.is_none()) else {
            return;
        };
        println!("flow undo {}", self.runs[run].id);
        let status = self.status(run);
        let ended = self.sandbox.run(&["undo", &self.runs[run].id]);
        if !ended.status.success() {
            return assert_has_good_reason(&ended);
        }
        let name = &self.runs[run].name;
        let left = match status["branch"]["name"].as_str() {
            Some(branch) => format!("git ls-tree --name-only {branch} 2>&- | grep {name} || true"),
            None => format!("ls | grep {name} || true"),
        };
        if status["undone"] == false {
            assert_eq!(self.sandbox.sh(&left), "", "{ended:?}");
        }
    }

    /// With no `--yes`, flow has nobody's word that anything may be lost.
    pub fn clean(&mut self) {
        println!("flow clean");
        self.sandbox.run(&["clean"]).code(0);
        let runs = self.sandbox.path(".flow/runs");
        self.runs.retain(|run| runs.join(&run.id).exists());
    }

    pub fn finish_runs(&mut self) {
        for run in 0..self.runs.len() {
            self.release(run);
        }
        for run in 0..self.runs.len() {
            let gates = (0..5).take_while(|_| self.resume(run, &[])).count();
            assert!(gates < 5, "the run never ends");
        }
    }

    fn branch_tips(&self) -> Vec<String> {
        let list = "git for-each-ref --format='%(objectname) %(refname:short)' refs/heads";
        self.sandbox.sh(list).lines().map(String::from).collect()
    }

    fn assert_delivered(&self, run: usize, tips_before: &[String]) {
        let Run { name, round, .. } = &self.runs[run];
        let accepted = format!("{name}.{round}");
        let mut moved = self.branch_tips();
        moved.retain(|tip| !tips_before.contains(tip));
        if !self.runs[run].is_on_branch {
            assert_eq!(moved, [""; 0]);
            assert!(self.sandbox.exists(&accepted), "{accepted} has not landed");
            let wrong = "git ls-files --deleted; ls | grep -e stray -e rejected || true";
            return assert_eq!(self.sandbox.sh(wrong), "");
        }

        let [tip] = &moved[..] else {
            panic!("{name} has moved the branches {moved:?}");
        };
        let (commit, branch) = tip.split_once(' ').unwrap();
        let changes = self
            .sandbox
            .sh(&format!("git show --format= --name-status {commit}"));
        let (by_user, by_run): (Vec<&str>, Vec<&str>) = changes
            .lines()
            .partition(|change| change.starts_with(&format!("A\tedit-of-{name}")));
        assert_eq!(by_run, [format!("A\t{accepted}")], "beside {by_user:?}");
        // Whatever the branch has beyond `main` is this run's, or the user's.
        let files = self
            .sandbox
            .sh(&format!("git log --format= --name-only main..{branch}"));
        let mut others = files.lines().filter(|file| file.starts_with("run"));
        assert!(
            others.all(|file| file.starts_with(name) || self.is_merged(file)),
            "{name} has committed to another run's branch, which has\n{files}"
        );
    }

    /// Whether `main` has the file. The commit that brought it may have been amended since.
    fn is_merged(&self, file: &str) -> bool {
        let listed = self.sandbox.sh(&format!("git ls-tree main {file}"));
        !listed.is_empty()
    }
}

/// A step in the checkout fails so if the user commits while it works. A resume must then get further.
const USER_HAS_COMMITTED: &str = "work: not met: it does not commit, stage, stash or switch branch \
    (a commit was made, or HEAD was moved). Its changes are still in the tree";

#[track_caller]
fn assert_has_good_reason(ended: &Outcome) {
    let said = format!("{}{}", ended.stdout, ended.stderr);
    let mut reasons = GOOD_REASONS.iter().chain([&USER_HAS_COMMITTED]);
    assert!(
        reasons.any(|reason| said.contains(reason)) && !said.contains("fatal:"),
        "this is no good reason to give up:\n{ended:?}"
    );
}
