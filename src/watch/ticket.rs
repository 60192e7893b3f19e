//! What the watcher has done for one issue. A job outlives its run, which `flow clean` may remove.

use crate::model::{Assignment, PullRequest, PullRequestState};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub const DAY: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ticket {
    pub claim: Option<Claim>,
    /// The oldest comes first.
    pub jobs: Vec<Job>,
    /// The pull request that the latest run on the issue has opened.
    pub pull: Option<PullRequest>,
    pub pull_state: PullRequestState,
    /// The ids of the commands that have been carried out.
    pub heeded: Vec<String>,
}

/// What has become of one setting of a label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub event: String,
    /// It is false if another watcher has the label, or if the label is to start no run.
    pub may_start: bool,
}

/// One run, from before it begins.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    pub assignment: Assignment,
    /// The id of the label's event.
    pub event: String,
    pub playbook: String,
    /// `None` for the run on the issue itself.
    pub follow_up: Option<Cause>,
    /// When it was started, and each time that it was tried again.
    pub starts: Vec<Timestamp>,
    /// How many of those came since a person last asked.
    pub tries: usize,
    /// Whether the last start has neither reached the run nor been refused.
    pub is_pending: bool,
    pub refusal: Option<String>,
    /// Whether only a person may have it go on.
    pub is_stopped: bool,
    /// The dollars that agents may have spent before a crash kept them from saying so.
    pub lost: f64,
    pub run: Option<RunFacts>,
}

/// What a follow-up was started for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cause {
    pub pull: u64,
    pub requests: Vec<String>,
    pub failures: Vec<String>,
    /// The two commits that conflict.
    pub conflict: Option<String>,
}

/// What a run's journal said when it was last read. Its texts are fit to be posted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunFacts {
    pub id: String,
    /// The journal's size, and whether the run was live. The facts stand while these do.
    pub version: (u64, bool),
    pub stage: Stage,
    pub updated: Timestamp,
    pub cost: f64,
    pub budget: f64,
    /// Whether an agent was cut short before it reported its cost.
    pub is_cost_lost: bool,
    pub progress: String,
    /// How the run has ended.
    pub ending: String,
    pub questions: Vec<OpenQuestion>,
    pub pull: Option<PullRequest>,
    pub commits: Vec<String>,
    /// The ids of the comments in its task.
    pub comments: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Working,
    /// Its process has died, or the remote was out of reach. A resume may be all that it needs.
    CutShort,
    Failed,
    Stopped,
    Succeeded,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OpenQuestion {
    pub step: String,
    /// The number of the journal's record that has asked it.
    pub asked: u64,
    pub text: String,
    pub choices: Vec<String>,
}

impl Job {
    pub fn stage(&self) -> Option<Stage> {
        self.run.as_ref().map(|run| run.stage)
    }

    pub fn is_working(&self) -> bool {
        self.stage() == Some(Stage::Working)
    }

    /// Whether it has not begun or not ended, through no decision of anybody's.
    pub fn is_broken_off(&self) -> bool {
        let is_short =
            self.is_pending || self.refusal.is_some() || self.stage() == Some(Stage::CutShort);
        is_short && !self.is_stopped
    }

    /// Whether a person has asked for this follow-up.
    pub fn is_asked_for(&self) -> bool {
        self.follow_up
            .as_ref()
            .is_some_and(|cause| !cause.requests.is_empty())
    }

    /// The most that it may have spent in the last 24 hours, and may still spend.
    pub fn charge(&self, now: Timestamp) -> f64 {
        match &self.run {
            Some(run) if self.is_working() || self.is_recent(now) => {
                let may_reach_budget = self.is_working() || run.is_cost_lost;
                self.lost
                    + if may_reach_budget {
                        run.cost.max(run.budget)
                    } else {
                        run.cost
                    }
            }
            _ => 0.0,
        }
    }

    pub fn is_recent(&self, now: Timestamp) -> bool {
        let mut times = self
            .starts
            .iter()
            .chain(self.run.as_ref().map(|run| &run.updated));
        times.any(|&time| now.duration_since(time) <= DAY)
    }
}

impl Ticket {
    pub fn open_pull(&self) -> Option<u64> {
        let pull = self
            .pull
            .as_ref()
            .filter(|_| self.pull_state == PullRequestState::Open);
        pull.map(|it| it.number)
    }

    /// Whether it counts against `open`.
    pub fn is_open(&self) -> bool {
        self.open_pull().is_some() || self.jobs.iter().any(Job::is_working)
    }

    /// Whether a run is at work, or would be tried again.
    pub fn is_under_way(&self) -> bool {
        self.jobs.iter().any(Job::is_working) || self.jobs.last().is_some_and(Job::is_broken_off)
    }

    /// Whether the comment has been carried out as a command, or given to a follow-up.
    pub fn has_taken(&self, id: &String) -> bool {
        let mut causes = self.jobs.iter().flat_map(|job| &job.follow_up);
        self.heeded.contains(id)
            || causes.any(|it| it.requests.contains(id))
            || self.runs().any(|run| run.comments.contains(id))
    }

    pub fn runs(&self) -> impl Iterator<Item = &RunFacts> {
        self.jobs.iter().flat_map(|job| &job.run)
    }

    /// Takes in what the run of the job at `position` now shows.
    pub fn observe(&mut self, position: usize, facts: RunFacts) {
        let job = &mut self.jobs[position];
        let is_new = job.run.as_ref().is_none_or(|it| it.pull.is_none());
        if job.follow_up.is_none() && is_new && facts.pull.is_some() {
            (self.pull, self.pull_state) = (facts.pull.clone(), PullRequestState::Open);
        }
        (job.run, job.is_pending, job.refusal) = (Some(facts), false, None);
    }
}
