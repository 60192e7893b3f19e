//! Makes a last check due before work is delivered on which the run has no verdict.

use super::dispatcher::Dispatcher;
use crate::engine::{Action, Destination, State, latest_proof};
use crate::model::{Event, Kind, RepoId};
use crate::run::live_run::LiveRun;
use anyhow::Result;

/// Asks for verdicts ahead of each action that delivers work.
#[derive(Default)]
pub struct VerdictGuard {
    /// The action that has been asked for. Asking only once lets a run end although its files never
    /// stop changing.
    asked_for: Option<Action>,
    /// How many changes and violations the run had when it last asked ahead of a command.
    seen: Option<(usize, usize)>,
}

impl VerdictGuard {
    /// Gives false if it has had to ask. The run has then moved on, and must pick its action anew.
    pub async fn lets_pass(
        &mut self,
        action: Action,
        live: &LiveRun,
        dispatcher: &Dispatcher,
    ) -> Result<bool> {
        if self.asked_for.take_if(|asked| *asked == action).is_some() {
            return Ok(true);
        }
        let repos = live.read(|state| self.repos_to_ask_about(state, action));
        if repos.is_empty() {
            return Ok(true);
        }
        let (launcher, _cancel) = live.launcher();
        for repo in repos {
            if !dispatcher.has_verdict(&repo, &launcher).await {
                live.recorder.record(Event::Unchecked { repo })?;
            }
        }
        self.asked_for = Some(action);
        Ok(false)
    }

    fn repos_to_ask_about(&mut self, state: &State, action: Action) -> Vec<RepoId> {
        if !state.would_deliver(action) {
            if let Action::Start(step) | Action::Land(step) = action {
                self.asked_for
                    .take_if(|_| !state.last_checks.contains(step));
            }
            return Vec::new();
        }
        let ledger = state.changes.ledger();
        let violations = state.changes.violations().len();
        let mut changes = ledger;
        let mut is_all = true;
        let is_midway = matches!(action, Action::Prepare(_) | Action::Start(_));
        // A command only waits for what steps have changed, or each would have the next one wait.
        if matches!(action, Action::Start(step) if state[step].spec.kind == Kind::Command)
            && let Some((deltas, known)) = self.seen.replace((ledger.len(), violations))
            && known == violations
        {
            (changes, is_all) = (&ledger[deltas..], false);
        }
        let is_wanted = |repo: &&RepoId| {
            // A proof with `since` is about a person's work, which may change though no step does.
            let has_others_work = || latest_proof(state, repo).is_some_and(|it| it.since.is_some());
            (changes.iter().any(|delta| delta.repo == **repo) || (is_all && has_others_work()))
                && (!is_midway
                    || state
                        .last_checks
                        .must_pass_now(state, Destination::Repo(repo)))
        };
        let repos = state.last_checks.checked_repos();
        repos.filter(is_wanted).cloned().collect()
    }
}
