//! flow is killed at seeded instants while a user goes on working in the same checkout.
//!
//! Each save of the user's adds a line of its own. Unless the user has removed it, that line must end up
//! in the tree or in a place that the report names. Undo must then take out all that agents wrote, and no more.

use crate::support::{Background, Sandbox, wait_until};
use fastrand::Rng;
use indoc::indoc;
use std::fs;
use std::time::Duration;

const PLAYBOOK: &str = indoc! {r#"
    [steps.build]
    role = "worker"
    for_each = [{ id = "a", edit = "a" }, { id = "b", edit = "b" }, { id = "c", edit = "c", needs = "a" }]
    prompt = "Build"
    accept = { checks = true }

    [steps.join]
    role = "worker"
    needs = "build"
    prompt = "Join"
"#};

/// A builder's line at the end of `shared` can be merged with the user's at its start. Its `clash` cannot.
const AGENT: &str = indoc! {r#"
    part=$(printf %s "$FLOW_STEP" | sed 's/.*\[\(.*\)\]/\1/')
    if [ $part = join ]; then echo agent > joined; rm -f untracked; exit; fi
    rm -f $part/old
    for n in $(seq 20); do echo agent > $part/$n; done
    grep -q agent $part/shared || echo agent >> $part/shared
    grep -q agent $part/clash || { text=$(cat $part/clash); printf 'agent\n%s\n' "$text" > $part/clash; }
"#};
const ORIGINAL: &str = "1\n2\n3\n4\n5\n6\n7\n";
const ORIGINALS: [&str; 9] = [
    "a/old", "a/shared", "a/clash", "b/old", "b/shared", "b/clash", "c/old", "c/shared", "c/clash",
];
const NOTES: [&str; 2] = ["note", "a/note"];
const MOST_KILLS_IN_A_RUN: usize = 5;

struct User<'a> {
    sandbox: &'a Sandbox,
    rng: &'a mut Rng,
    /// The lines that must not be lost, with their files.
    written: Vec<(&'static str, String)>,
    actions: usize,
    is_flow_running: bool,
    /// Files that the user has saved with an agent's line in them, while a landing may have been under way.
    adopted: Vec<&'static str>,
}

impl User<'_> {
    fn text(&self, path: &str) -> String {
        fs::read_to_string(self.sandbox.path(path)).unwrap_or_default()
    }

    /// Whether it worked: git may meet a file that is landing, or a tree that is not clean.
    fn try_to(&self, script: &str) -> bool {
        self.sandbox
            .start(self.sandbox.command("sh").args(["-ec", script]), b"")
            .wait()
            .status
            .success()
    }

    fn act(&mut self, may_clean: bool) {
        self.actions += 1;
        match self.rng.u8(..20) {
            0..=7 => self.save(&["a/shared", "b/shared", "c/shared"]),
            8 => self.save(&["a/clash", "b/clash"]),
            9..=11 => self.save(&NOTES),
            12 => {
                _ = fs::remove_file(self.sandbox.path(NOTES[0]));
                self.written.retain(|(path, _)| *path != NOTES[0]);
            }
            13 | 14 => _ = self.try_to("git commit --quiet --all --message More"),
            15 => _ = self.try_to(&format!("git switch --quiet --create new{}", self.actions)),
            16 => {
                // What the user has committed on another branch is in their own hands.
                if self.try_to(&format!(
                    "git commit -qam More; git switch -qc back{} start",
                    self.actions
                )) {
                    self.written.retain(|(path, _)| !ORIGINALS.contains(path));
                }
            }
            17 if may_clean => {
                self.try_to("git clean -xdfq");
                self.written.retain(|(path, _)| ORIGINALS.contains(path));
            }
            _ => {
                _ = self.try_to("git reflog expire --expire=now --all; git gc --quiet --prune=now")
            }
        }
    }

    /// Editors either write the file itself, or put a new one in its place.
    fn save(&mut self, paths: &[&'static str]) {
        let (path, line) = (
            paths[self.rng.usize(..paths.len())],
            format!("user {}.\n", self.actions),
        );
        let (file, beside) = (self.sandbox.path(path), self.sandbox.path("../saving"));
        let text = line.clone() + &self.text(path);
        if self.is_flow_running && text.contains("agent") {
            self.adopted.push(path);
        }
        if self.rng.bool() {
            fs::write(file, text).unwrap();
        } else {
            fs::write(&beside, text).unwrap();
            fs::rename(beside, file).unwrap();
        }
        self.written.push((path, line));
    }

    fn await_instant(&mut self, flow: &mut Background) {
        let runs = self.sandbox.path(".flow/runs");
        let events = || {
            let journals = runs
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .map(|run| run.path().join("journal.jsonl"));
            journals
                .filter_map(|journal| fs::read_to_string(journal).ok())
                .map(|text| text.lines().count())
                .sum::<usize>()
        };
        let target = events() + self.rng.usize(1..5);
        wait_until("the instant has come", || {
            events() >= target || !flow.is_running()
        });
        std::thread::sleep(Duration::from_micros(self.rng.u64(..4000)));
    }

    /// Gives the number of kills.
    fn see_a_run_through(&mut self) -> usize {
        let mut kills = 0;
        for round in 0..40 {
            let status = self.sandbox.status_so_far();
            if status["status"] == "succeeded" {
                return kills;
            }
            if let Some(step) = status["waiting"][0].as_str() {
                self.sandbox
                    .run(&["answer", &format!("{step}=land")])
                    .code(0);
            }
            let mut flow = self.sandbox.spawn(if status.is_null() {
                &["run", "job"]
            } else {
                &["resume"]
            });
            self.is_flow_running = true;
            if round < MOST_KILLS_IN_A_RUN {
                for _ in 0..self.rng.usize(..4) {
                    self.await_instant(&mut flow);
                    // Once a run has ended, `git clean` takes it as any ignored file.
                    let is_far_from_its_end =
                        status.is_null() && !self.sandbox.exists("a/1") && flow.is_running();
                    self.act(is_far_from_its_end);
                }
                self.await_instant(&mut flow);
                if flow.kill() {
                    kills += 1;
                    self.is_flow_running = false;
                    wait_until("no process is left", || self.sandbox.processes().is_empty());
                    let is_unfinished = self.sandbox.status_so_far()["status"] == "interrupted";
                    (0..self.rng.usize(..3)).for_each(|_| self.act(is_unfinished));
                    continue;
                }
            }
            let outcome = flow.wait();
            assert!(
                matches!(outcome.status.code(), Some(0 | 1 | 3)),
                "{outcome:?}"
            );
        }
        panic!(
            "the run never succeeds\n{:?}",
            self.sandbox.run(&["report"])
        );
    }

    #[track_caller]
    fn assert_nothing_lost(&self) {
        let report = self.sandbox.run(&["report"]).code(0).stdout;
        let words = report.split_whitespace().filter_map(|word| {
            word.find("patches/")
                .or(word.find("blobs/"))
                .map(|at| &word[at..])
        });
        let run = self.sandbox.run_dir();
        let named: String = words
            .filter_map(|place| {
                fs::read_to_string(run.join(place.trim_end_matches(['.', ',']))).ok()
            })
            .collect();
        for (path, line) in &self.written {
            assert!(
                self.text(path).contains(line) || named.contains(line),
                "{path} has lost {line}{report}"
            );
        }
    }

    /// Whether undo took the run out. It refuses where the user has edited the agent's own lines,
    /// and what the user saves while `join` works in place counts as that agent's.
    fn undo(&self) -> bool {
        let before = self.sandbox.tree();
        let outcome = self.sandbox.run(&["undo"]);
        if !outcome.status.success() {
            outcome.code(1).stderr_has("nothing was undone");
            assert_eq!(self.sandbox.tree(), before);
            return false;
        }
        let report = self.sandbox.run(&["report"]).stdout;
        // An editor may load a file during a landing that is then taken back. What it saves is the user's own.
        let undone = self.text(&format!(
            "{}/patches/undone.patch",
            self.sandbox.run_dir().display()
        ));
        // After a crash, flow knows of that and says so.
        let stays = |path: &str| {
            report
                .lines()
                .any(|line| line.contains(path) && line.contains("that change stays"))
        };
        let is_adopted = |path: &str| {
            (self.adopted.contains(&path) || stays(path))
                && !undone.contains(&format!("+++ b/{path}\n"))
        };
        let left = self
            .sandbox
            .sh("grep -rl agent . --exclude-dir=.git --exclude-dir=.flow || true");
        let left: Vec<&str> = left
            .lines()
            .filter(|path| !is_adopted(&path[2..]))
            .collect();
        assert!(left.is_empty(), "{left:?}\n{outcome:?}{report}");
        for path in ORIGINALS.into_iter().filter(|path| !is_adopted(path)) {
            let rest: String = self
                .text(path)
                .split_inclusive('\n')
                .filter(|line| !line.starts_with("user"))
                .collect();
            assert_eq!(rest, ORIGINAL, "{path}\n{outcome:?}{report}");
        }
        true
    }
}

/// `FLOW_KILLS` asks for more than the quick twenty.
#[test]
fn random_kills_beside_a_busy_user_lose_nothing_of_the_users() {
    let wanted = std::env::var("FLOW_KILLS").map_or(20, |kills| kills.parse().unwrap());
    let mut kills = 0;
    let mut runs = 0;
    let mut undone = 0;
    let mut lines = 0;
    let mut rng = Rng::with_seed(11);
    while kills < wanted || undone < 2 {
        // How often it refuses depends on where the user's edits fall.
        assert!(
            runs < 20 * (undone + 1),
            "undo has refused nearly all of {runs} runs"
        );
        let sandbox = Sandbox::new()
            .agent(AGENT)
            .job(PLAYBOOK)
            .config("project.checks = 'true'");
        let sandbox = ORIGINALS
            .iter()
            .fold(sandbox, |sandbox, path| sandbox.file(path, ORIGINAL))
            .git();
        sandbox.sh("git tag start; echo 'user 0.' > untracked");
        let mut user = User {
            sandbox: &sandbox,
            rng: &mut rng,
            written: Vec::new(),
            actions: 0,
            is_flow_running: false,
            adopted: Vec::new(),
        };
        // The run deletes this file on purpose, so only undo must bring it back.
        user.written.push(("untracked", "user 0.\n".into()));
        kills += user.see_a_run_through();
        runs += 1;
        let deleted = user
            .written
            .first()
            .filter(|(path, _)| *path == "untracked")
            .cloned();
        user.written
            .retain(|written| Some(written) != deleted.as_ref());
        user.assert_nothing_lost();
        if user.undo() {
            undone += 1;
            user.assert_nothing_lost();
            assert!(deleted.is_none_or(|(path, line)| user.text(path) == line));
        }
        lines += user.written.len();
    }
    assert!(lines > 0);
    println!("{kills} kills in {runs} runs, of which {undone} were undone");
}
