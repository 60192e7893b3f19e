//! Runs of every kind meet each other, and a user who goes on working, in a seeded order.
//!
//! Three things must hold after every action. No version of the user's work is lost. A run delivers
//! only its own accepted work. A command does its job, or says in flow's own words why it cannot.

mod runs;
mod user;

use crate::support::Sandbox;
use fastrand::Rng;
use runs::Run;

const ACTIONS: usize = 14;

struct World {
    sandbox: Sandbox,
    rng: Rng,
    has_sandbox: bool,
    /// The runs that `flow clean` has not removed.
    runs: Vec<Run>,
    /// Each of the user's edits wrote one of these words, which nothing else holds.
    edits: Vec<String>,
    /// Makes names unique.
    counter: usize,
}

impl World {
    fn new(seed: u64, has_sandbox: bool) -> Self {
        let mut sandbox = runs::project();
        if has_sandbox {
            let open = format!(
                "[sandbox]\nwrite = [{:?}]\nenv = ['SANDBOX']\n",
                sandbox.path("../signals")
            );
            let config = "../home/.config/flow/config.toml";
            sandbox.write(config, sandbox.read(config) + &open);
            sandbox = sandbox.bubblewrap();
        }
        Self {
            sandbox,
            rng: Rng::with_seed(seed),
            has_sandbox,
            runs: Vec::new(),
            edits: Vec::new(),
            counter: 0,
        }
    }

    fn unique(&mut self, prefix: &str) -> String {
        self.counter += 1;
        format!("{prefix}{}x", self.counter)
    }

    fn play(&mut self) {
        self.start_run();
        for _ in 0..ACTIONS {
            self.act();
            self.assert_no_edit_is_lost();
        }
        self.finish_runs();
        self.clean();
        self.prune();
        self.assert_no_edit_is_lost();
    }

    fn act(&mut self) {
        match self.rng.u8(..20) {
            0..=2 => self.start_run(),
            3..=6 => self.advance_run(),
            7..=8 => self.follow_up(),
            9 => self.undo(),
            10 => self.clean(),
            _ => self.user_acts(),
        }
    }
}

fn play_seeds(quick: std::ops::Range<u64>, has_sandbox: bool) {
    for seed in crate::support::seeds(quick) {
        println!("seed {seed}");
        World::new(seed, has_sandbox).play();
    }
}

#[test]
fn runs_and_a_user_cross_without_loss() {
    play_seeds(0..4, false);
}

#[test]
#[ignore = "needs bubblewrap"]
fn runs_and_a_user_cross_without_loss_in_the_sandbox() {
    play_seeds(4..8, true);
}
