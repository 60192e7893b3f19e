//! The decision against a simulated forge, with simulated runs and a simulated clock.

use super::action::Action;
use super::decide::decide;
use super::settings::{WatchSettings, key_with_login};
use super::sight::{IssueSight, PullSight, Sight};
use super::ticket::{DAY, Job, OpenQuestion, RunFacts, Stage, Ticket};
use crate::forge::{LabelEvent, Place, Said, SlashCommand};
use crate::model::{PullRequest, PullRequestState};
use jiff::{SignedDuration, Timestamp};
use std::collections::{BTreeMap, BTreeSet};

/// An issue's pull request has this much more as its number.
const PULLS: u64 = 10_000;

#[derive(Default)]
struct World {
    settings: WatchSettings,
    now: Timestamp,
    tickets: BTreeMap<u64, Ticket>,
    forge: Sight,
    seen_pulls: BTreeMap<u64, PullSight>,
    ids: u64,
    starts: Vec<(Timestamp, Job)>,
    /// What agents have really spent, whether or not they have lived to report it.
    spent: Vec<(Timestamp, f64)>,
    posted: Vec<(Place, String)>,
    /// The ids of the labels, requests and answers that nothing has been done about yet.
    owed: BTreeMap<String, u64>,
}

impl World {
    fn id(&mut self) -> String {
        self.ids += 1;
        self.ids.to_string()
    }

    fn label(&mut self) -> u64 {
        let (id, number) = (self.id(), self.ids);
        let mut seen = IssueSight {
            playbook: Some("solo".into()),
            ..IssueSight::default()
        };
        seen.issue.label = Some(LabelEvent {
            id: id.clone(),
            name: "flow".into(),
            at: self.now,
        });
        self.forge.issues.insert(number, seen);
        self.owed.insert(id, number);
        number
    }

    fn pull(&mut self, issue: u64) -> &mut PullSight {
        self.forge.pulls.entry(issue + PULLS).or_default()
    }

    fn said(&mut self, place: Place) -> &mut Vec<Said> {
        match place {
            Place::Issue(number) => &mut self.forge.issues.get_mut(&number).unwrap().issue.said,
            Place::Pull(number) => &mut self.pull(number - PULLS).pull.said,
        }
    }

    fn command(&mut self, issue: u64, words: &str) -> String {
        self.command_at(Place::Issue(issue), words, false)
    }

    fn command_at(&mut self, place: Place, words: &str, is_edited: bool) -> String {
        let id = self.id();
        let command = SlashCommand {
            id: id.clone(),
            words: words.into(),
            created: self.now,
            is_edited,
        };
        self.said(place).push(Said::Command(command));
        if let Place::Pull(number) = place {
            self.pull(number - PULLS).pull.requests.push(id.clone());
        }
        id
    }

    fn review(&mut self, issue: u64) {
        let id = self.id();
        self.pull(issue).pull.requests.push(id.clone());
        self.owed.insert(id, issue);
    }

    fn working(&self, issue: u64) -> Option<RunFacts> {
        let job = self.tickets.get(&issue)?.jobs.last()?;
        job.run.clone().filter(|_| job.is_working())
    }

    fn observe(&mut self, issue: u64, run: RunFacts) {
        let ticket = self.tickets.get_mut(&issue).unwrap();
        ticket.observe(
            ticket.jobs.len() - 1,
            RunFacts {
                updated: self.now,
                ..run
            },
        );
    }

    /// Ends the issue's run, which has spent that `part` of what it had left.
    fn end(&mut self, issue: u64, stage: Stage, part: f64) {
        let Some(mut run) = self.working(issue) else {
            return;
        };
        let dollars = (run.budget - run.cost) * part;
        self.spent.push((self.now, dollars));
        run.is_cost_lost = matches!(stage, Stage::CutShort | Stage::Stopped);
        run.cost += if run.is_cost_lost { 0.0 } else { dollars };
        (run.stage, run.questions) = (stage, Vec::new());
        if stage == Stage::Succeeded {
            let commit = self.id();
            run.commits.push(commit.clone());
            run.pull = Some(PullRequest {
                number: issue + PULLS,
                url: String::new(),
            });
            let branch = &mut self.pull(issue).branch;
            branch.commits.push(commit.clone());
            (branch.head, branch.has_conflict) = (commit, false);
        }
        self.observe(issue, run);
    }

    fn look(&mut self) {
        self.now += SignedDuration::from_mins(15);
        for (number, pull) in &mut self.forge.pulls {
            pull.follow(self.seen_pulls.get(number));
        }
        self.seen_pulls = self.forge.pulls.clone();
        for (issue, action) in decide(&self.tickets, &self.forge, &self.settings, true, self.now) {
            self.carry_out(issue, action);
        }
        let is_today = |time: &Timestamp| self.now.duration_since(*time) < DAY;
        let starts = self.starts.iter().rev().take_while(|it| is_today(&it.0));
        assert!(starts.count() <= self.settings.runs);
        let spent = self.spent.iter().rev().take_while(|it| is_today(&it.0));
        assert!(spent.map(|it| it.1).sum::<f64>() <= self.settings.budget + 1e-6);
        assert!(self.tickets.values().filter(|it| it.is_open()).count() <= self.settings.open);
    }

    fn carry_out(&mut self, issue: u64, action: Action) {
        if matches!(action, Action::Stop { .. }) {
            self.end(issue, Stage::Stopped, 0.5);
        }
        action.record(self.tickets.entry(issue).or_default());
        match action {
            Action::Start {
                job,
                share,
                command,
            } => {
                let requests = job.follow_up.iter().flat_map(|it| &it.requests);
                for id in requests.chain([&job.event]).chain(&command) {
                    self.owed.remove(id);
                }
                let jobs = self.tickets[&issue].jobs.iter();
                let unasked = jobs
                    .clone()
                    .rev()
                    .take_while(|it| it.follow_up.is_some() && !it.is_asked_for());
                assert!(unasked.count() <= self.settings.rounds);
                assert_eq!(jobs.clone().filter(|it| it.follow_up.is_none()).count(), 1);
                assert!(!jobs.clone().any(Job::is_working));
                let run = job.run.clone().unwrap_or_default();
                self.observe(
                    issue,
                    RunFacts {
                        stage: Stage::Working,
                        budget: run.cost + share,
                        ..run
                    },
                );
                self.starts.push((self.now, *job));
            }
            Action::Answer { asked, command, .. } => {
                let mut run = self.working(issue).unwrap();
                assert_eq!(run.questions.remove(0).asked, asked);
                assert!(
                    self.owed.remove(&command).is_some(),
                    "a stale command has answered"
                );
                self.observe(issue, run);
            }
            Action::Post {
                place,
                note,
                former,
            } => {
                let (id, version) = (former.clone().unwrap_or_else(|| self.id()), note.version());
                let is_former =
                    |it: &&mut Said| matches!(it, Said::Note { id: other, .. } if *other == id);
                let said = Said::Note {
                    id: id.clone(),
                    key: note.key.clone(),
                    version,
                };
                if let Some(old) = self.said(place).iter_mut().find(is_former) {
                    *old = said;
                } else {
                    self.said(place).push(said);
                    self.posted.push((place, note.key));
                }
            }
            _ => {}
        }
    }

    fn looks(&mut self, count: usize) {
        (0..count).for_each(|_| self.look());
    }

    fn with_pull() -> (Self, u64) {
        let mut world = Self::default();
        let issue = world.label();
        world.looks(2);
        world.end(issue, Stage::Succeeded, 0.1);
        (world, issue)
    }

    fn notes(&self, kind: &str) -> usize {
        self.posted
            .iter()
            .filter(|it| it.1.starts_with(kind))
            .count()
    }

    /// Has people answer the issue's open question, or else ends its run as given.
    fn advance(&mut self, issue: u64, stage: Stage, part: f64) {
        if self
            .working(issue)
            .is_none_or(|run| run.questions.is_empty())
        {
            return self.end(issue, stage, part);
        }
        let said = self.said(Place::Issue(issue));
        if matches!(said.last(), Some(Said::Note { key, .. }) if key.starts_with("question")) {
            let id = self.command(issue, "approve");
            self.owed.insert(id, issue);
            self.command(issue, "approve too");
        }
    }

    fn disturb(&mut self, issue: u64, random: &mut fastrand::Rng) {
        let has_pull = self.forge.pulls.contains_key(&(issue + PULLS));
        match (random.u8(..100), self.working(issue)) {
            (..20, _) => self.advance(issue, Stage::Succeeded, random.f64()),
            (20..24, _) => self.advance(issue, Stage::CutShort, 1.0),
            (24..26, _) => self.advance(issue, Stage::Failed, 1.0),
            (26..40, Some(mut run)) if !has_pull && run.questions.is_empty() => {
                self.ids += 1;
                run.questions.push(OpenQuestion {
                    asked: self.ids,
                    choices: vec!["approve".into()],
                    ..OpenQuestion::default()
                });
                self.observe(issue, run);
            }
            (40..44, _) if has_pull => self.review(issue),
            (44..50, _) if has_pull => {
                self.pull(issue).pull.failures = vec![random.u8(..3).to_string()]
            }
            (50..53, _) if has_pull => {
                let base = self.id();
                let branch = &mut self.pull(issue).branch;
                (branch.base, branch.has_conflict) = (base, true);
            }
            (53..56, _) if has_pull => {
                self.pull(issue).pull.state = PullRequestState::Merged;
                self.owed.retain(|_, it| *it != issue);
            }
            (56..70, None) if !has_pull => _ = self.command(issue, "retry"),
            (70, _) if !has_pull => {
                self.forge.issues.get_mut(&issue).unwrap().issue.label = None;
                self.owed.retain(|_, it| *it != issue);
            }
            _ => {}
        }
    }

    fn live_issues(&self) -> Vec<u64> {
        let is_merged = |issue: u64| {
            self.forge
                .pulls
                .get(&(issue + PULLS))
                .is_some_and(|it| it.pull.state == PullRequestState::Merged)
        };
        let live = self
            .forge
            .issues
            .iter()
            .filter(|(number, it)| it.issue.label.is_some() && !is_merged(**number));
        live.map(|(&number, _)| number).collect()
    }
}

#[test]
fn a_month_passes_no_limit_and_drops_no_request() {
    for seed in 0..4 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let mut world = World::default();
        (world.settings.runs, world.settings.open) = (random.usize(6..25), random.usize(2..7));
        for _ in 0..30 * 96 {
            if random.u8(..80) == 0 {
                world.label();
            }
            for issue in world.live_issues() {
                world.disturb(issue, random);
            }
            // The forge is down now and then.
            if random.u8(..10) > 0 {
                world.look();
            } else {
                world.now += SignedDuration::from_mins(15);
            }
        }
        // People now only answer, and merge what has nothing left to do.
        for _ in 0..60 * 96 {
            if world.owed.is_empty() {
                break;
            }
            for issue in world.live_issues() {
                world.advance(issue, Stage::Succeeded, 0.1);
                if world.forge.pulls.contains_key(&(issue + PULLS))
                    && !world.owed.values().any(|it| *it == issue)
                {
                    world.pull(issue).pull.state = PullRequestState::Merged;
                }
            }
            world.look();
        }
        assert_eq!(world.owed, BTreeMap::new(), "seed {seed}");
        assert_eq!(BTreeSet::from_iter(&world.posted).len(), world.posted.len());
        assert!(
            world.starts.len() > 50,
            "seed {seed}: {}",
            world.starts.len()
        );
    }
}

#[test]
fn a_check_that_stays_red_starves_neither_a_conflict_nor_a_review() {
    let (mut world, issue) = World::with_pull();
    let follow_ups = |world: &mut World| {
        world.looks(5);
        world.end(issue, Stage::Succeeded, 0.1);
        world.starts.len() - 1
    };
    world.pull(issue).pull.failures = vec!["lint".into()];
    assert_eq!(follow_ups(&mut world), 1);
    assert_eq!(follow_ups(&mut world), 1);
    world.pull(issue).branch.has_conflict = true;
    assert_eq!(follow_ups(&mut world), 2);
    assert_eq!((follow_ups(&mut world), world.notes("handover")), (2, 1));
    world.review(issue);
    world.review(issue);
    assert_eq!(follow_ups(&mut world), 3);
    assert!(world.owed.is_empty());
}

#[test]
fn a_run_that_keeps_dying_does_not_spend_the_days_budget() {
    let mut world = World::default();
    let issue = world.label();
    for _ in 0..96 {
        world.look();
        world.end(issue, Stage::CutShort, 1.0);
    }
    assert_eq!((world.starts.len(), world.notes("ending")), (4, 1));
    world.command(issue, "retry");
    world.looks(3);
    assert_eq!(world.starts.len(), 5);
}

#[test]
fn after_a_persons_commit_only_a_request_starts_work() {
    let (mut world, issue) = World::with_pull();
    world.pull(issue).branch.commits.push("a person's".into());
    world.pull(issue).pull.failures = vec!["lint".into()];
    world.looks(5);
    assert_eq!(world.starts.len(), 1);
    world.review(issue);
    world.looks(2);
    assert_eq!(world.starts.len(), 2);
}

#[test]
fn nothing_starts_while_the_spending_is_unknown() {
    let mut world = World::default();
    world.label();
    let actions = decide(
        &world.tickets,
        &world.forge,
        &world.settings,
        false,
        world.now,
    );
    assert!(matches!(actions[..], [(_, Action::Mention(_))]));
}

#[test]
fn on_an_idle_pull_request_only_a_bare_stop_is_no_request() {
    let (mut world, issue) = World::with_pull();
    let place = Place::Pull(issue + PULLS);
    world.command_at(place, "stop", true);
    world.looks(3);
    assert_eq!(world.starts.len(), 1);
    world.command_at(place, "stop logging the password", false);
    world.looks(5);
    assert!(world.working(issue).is_some());
    world.command_at(place, "stop, that is wrong", false);
    world.looks(5);
    assert!(world.working(issue).is_none());
    assert_eq!(world.starts.len(), 2);
}

#[test]
fn an_edited_command_stops_a_run_but_starts_none() {
    let mut world = World::default();
    let issue = world.label();
    world.looks(2);
    world.command_at(Place::Issue(issue), "stop", true);
    world.looks(2);
    assert!(world.working(issue).is_none());
    world.command_at(Place::Issue(issue), "retry", true);
    world.looks(3);
    assert_eq!((world.starts.len(), world.notes("reminder")), (1, 1));
}

#[test]
fn an_unconfirmed_label_stops_nothing_but_a_command_still_does() {
    let mut world = World::default();
    let issue = world.label();
    world.looks(2);
    let older = world.forge.issues[&issue]
        .issue
        .label
        .clone()
        .map(|it| LabelEvent {
            id: "older".into(),
            at: it.at - DAY,
            ..it
        });
    for label in [older, None] {
        let seen = &mut world.forge.issues.get_mut(&issue).unwrap().issue;
        (seen.label, seen.has_unconfirmed_label) = (label, true);
        world.looks(2);
        assert!(world.working(issue).is_some());
    }
    world.command(issue, "stop");
    world.look();
    assert!(world.working(issue).is_none());
}

#[test]
fn the_owner_of_a_pull_request_claims_a_new_label_before_any_other_watcher() {
    let (mut world, issue) = World::with_pull();
    world.look();
    let label = &mut world.forge.issues.get_mut(&issue).unwrap().issue.label;
    *label = Some(LabelEvent {
        id: "again".into(),
        name: "flow".into(),
        at: world.now,
    });
    let claim = |tickets: &BTreeMap<u64, Ticket>, minutes| {
        let now = world.now + SignedDuration::from_mins(minutes);
        let actions = decide(tickets, &world.forge, &world.settings, true, now);
        actions.into_iter().find_map(|(_, action)| match action {
            Action::Claim(claim) => Some(claim.may_start),
            _ => None,
        })
    };
    assert_eq!(claim(&world.tickets, 0), Some(false));
    assert_eq!(claim(&BTreeMap::new(), 2), None);
    assert_eq!(claim(&BTreeMap::new(), 3), Some(true));
}

#[test]
fn a_login_is_found_anywhere_in_gits_configuration_and_is_not_named() {
    for (entry, key) in [
        (
            "remote.origin.url\nhttps://SECRET@forge.test/a",
            Some("remote.*.url"),
        ),
        (
            "url.https://x:SECRET@forge.test/.insteadof\nf:",
            Some("url.*.insteadof"),
        ),
        (
            "http.extraheader\nAuthorization: SECRET",
            Some("http.extraheader"),
        ),
        (
            "credential.helper\n!echo password=SECRET",
            Some("credential.helper"),
        ),
        ("credential.helper\n!echo password=$TOKEN", None),
        ("remote.origin.url\nssh://git@forge.test/a", None),
        ("remote.origin.url\nhttps://forge.test/a@b", None),
    ] {
        assert_eq!(key_with_login(entry).as_deref(), key, "{entry}");
    }
}
