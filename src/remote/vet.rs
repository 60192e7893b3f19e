//! The run trusts no worker. A result must keep to its own attempt, its own files and its scope,
//! or none of it is taken.

use super::inputs::may_be_sent;
use super::messages::{AttemptResult, RESULT};
use super::parcel::take;
use super::server::ParcelItem;
use crate::model::{
    Blob, Change, Event, LOST, Measure, Outcome, Report, Request, Ruling, Session, Usage, Work,
    log_name, net, patch_name,
};
use crate::text::{excerpt, some_of};
use crate::workspace::blob_id;
use anyhow::{Context, Result, bail, ensure};
use std::collections::HashSet;

const MAX_EVENTS: usize = 1000;

pub struct Vetted {
    pub events: Vec<Event>,
    pub report: Report,
    pub files: Vec<ParcelItem>,
}

struct Vet<'a> {
    request: &'a Request,
    worker: &'a str,
    /// The ids of the versions of files that have come along.
    blobs: HashSet<&'a str>,
}

pub fn vet(request: &Request, worker: &str, mut files: Vec<ParcelItem>) -> Result<Vetted> {
    let result = take(&mut files, RESULT).context("it holds no result")?;
    let AttemptResult {
        mut events,
        mut report,
    } = result.read()?;
    ensure!(
        events.len() <= MAX_EVENTS,
        "it holds more than {MAX_EVENTS} events"
    );
    let mut vet = Vet {
        request,
        worker,
        blobs: HashSet::new(),
    };
    for file in &files {
        match file.name.strip_prefix("blobs/") {
            Some(id) => {
                ensure!(id == blob_id(&file.bytes), "a file in it is damaged");
                vet.blobs.insert(id);
            }
            None => vet.name(&file.name)?,
        }
    }
    for event in &mut events {
        vet.event(event)?;
    }
    vet.changes(&events)?;
    vet.report(&report)?;
    // A worker has other dependencies, so its word never spares the run its own last check.
    for verdict in &mut report.verdicts {
        verdict.content = None;
    }
    // The work is recorded first, so that a crash cannot leave an answer whose work is missing.
    events.sort_by_key(|event| !matches!(event, Event::Measured { .. } | Event::Amended { .. }));
    Ok(Vetted {
        events,
        report,
        files,
    })
}

/// Whether an attempt may write this file of the run's folder.
pub fn is_own_file(request: &Request, name: &str) -> bool {
    let step = &request.workspace;
    let prefixes = [log_name, patch_name].map(|name| name(&step.file_stem(), step.attempt, ""));
    may_be_sent(name)
        && (answer_file(request) == Some(name)
            || prefixes.iter().any(|prefix| name.starts_with(prefix)))
}

pub fn answer_file(request: &Request) -> Option<&str> {
    match &request.work {
        Work::Agent(work) => Some(&work.answer_file),
        Work::Command { answer_file, .. } => Some(answer_file),
        _ => None,
    }
}

pub fn has_valid_cost(usage: &Usage) -> bool {
    usage
        .cost
        .is_none_or(|cost| cost.is_finite() && cost >= 0.0)
}

impl Vet<'_> {
    fn name(&self, name: &str) -> Result<()> {
        // A verdict may point to what an earlier attempt had taken out of its worktree.
        let earlier = self.request.history.offences.iter();
        let is_known = earlier
            .flat_map(|offence| [&offence.strayed_patch, &offence.hidden_patch])
            .any(|patch| patch.as_deref() == Some(name));
        ensure!(
            is_known || is_own_file(self.request, name),
            "it names {}, which is no file of this attempt",
            excerpt(name, 200)
        );
        Ok(())
    }

    fn event(&self, event: &mut Event) -> Result<()> {
        let own_session = |session: &mut Session| session.worker = Some(self.worker.into());
        let step = match event {
            Event::Warned { .. } => return Ok(()),
            Event::Talking { step, session } => {
                own_session(session);
                step
            }
            Event::Replied {
                step,
                usage,
                session,
                answer,
                ..
            } => {
                ensure!(has_valid_cost(usage), "its cost is no amount of money");
                session.iter_mut().for_each(own_session);
                answer
                    .iter()
                    .try_for_each(|answer| self.name(&answer.file))?;
                step
            }
            Event::Measured { step, measure } => {
                self.measure(measure)?;
                step
            }
            Event::Amended { step, .. } | Event::Heard { step, .. } => step,
            _ => bail!("it holds an event that is not an attempt's to record"),
        };
        ensure!(
            *step == self.request.workspace.step,
            "it speaks for another step"
        );
        Ok(())
    }

    fn measure(&self, measure: &mut Measure) -> Result<()> {
        ensure!(
            measure.suspected.is_empty() && measure.later_patch.is_none(),
            "it speaks of the checkout"
        );
        // Ignored files stay on the worker.
        measure.aside.clear();
        let patches = [
            &measure.patch,
            &measure.strayed_patch,
            &measure.hidden_patch,
        ];
        patches
            .into_iter()
            .flatten()
            .try_for_each(|patch| self.name(patch))
    }

    fn changes(&self, events: &[Event]) -> Result<()> {
        let lists = events.iter().map(|event| match event {
            Event::Measured { measure, .. } => &measure.changes[..],
            Event::Amended { changes, .. } => changes,
            _ => &[],
        });
        let changes: Vec<&Change> = lists.flatten().collect();
        let is_measured = |event: &&Event| matches!(event, Event::Measured { .. });
        ensure!(
            events.iter().filter(is_measured).count() == 1 || changes.is_empty(),
            "its changes are not measured once"
        );
        changes.iter().try_for_each(|change| self.change(change))?;

        let work = net(changes.iter().copied());
        let files = work.iter().filter(|change| change.after.is_some());
        let files: HashSet<&str> = files.map(|change| change.path.as_str()).collect();
        for path in &files {
            // The outer file could be a link, which would lead the inner one anywhere.
            let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
            ensure!(
                !folders.any(|folder| files.contains(folder)),
                "it has {path} inside a file"
            );
        }
        let all: Vec<Change> = changes.into_iter().cloned().collect();
        let strayed = match self.request.workspace.terms.scope() {
            Some(scope) => scope.divide(all).1,
            None => all,
        };
        ensure!(
            strayed.is_empty(),
            "it changes {}, which the step may not",
            some_of(strayed.iter().map(|change| &change.path))
        );
        Ok(())
    }

    fn change(&self, change: &Change) -> Result<()> {
        let is_plain = |part: &str| {
            !["", ".", ".."].contains(&part)
                && !part.eq_ignore_ascii_case(".git")
                && !part.contains('\0')
        };
        let path = excerpt(&change.path, 200);
        ensure!(
            change.path.split('/').all(is_plain) && change.empty_folder.is_none(),
            "it changes {path}, which is no file of the repo"
        );
        let has_come = |blob: &Blob| self.blobs.contains(blob.id.as_str());
        let is_lost = |blob: &Blob| blob.id.starts_with(LOST) && !blob.id.contains(['/', '\n']);
        ensure!(
            change.after.iter().all(has_come)
                && change
                    .before
                    .iter()
                    .all(|blob| has_come(blob) || is_lost(blob)),
            "it lacks the content of {path}"
        );
        ensure!(
            change
                .versions()
                .all(|blob| blob.permissions.unwrap_or(0) <= 0o777),
            "it gives {path} special permissions"
        );
        Ok(())
    }

    fn report(&self, report: &Report) -> Result<()> {
        let failure = report.outcome.failure();
        let verdicts = report.verdicts.iter();
        let logs = verdicts.flat_map(|verdict| [&verdict.log, &verdict.failed_tests]);
        let mut logs = logs.chain(failure.map(|failure| &failure.log)).flatten();
        logs.try_for_each(|log| self.name(log))?;
        report
            .answer
            .iter()
            .try_for_each(|answer| self.name(&answer.file))?;

        let has_miss = report
            .verdicts
            .iter()
            .any(|verdict| verdict.result == Ruling::Failed);
        let lacks_verdicts =
            report.verdicts.is_empty() && !self.request.workspace.terms.criteria.is_empty();
        let has_proof = report.verdicts.iter().any(|it| it.proof.is_some());
        let lacks_proof = self.request.acceptance.tests.is_some() && !has_proof;
        ensure!(
            report.outcome != Outcome::Passed || !(has_miss || lacks_verdicts || lacks_proof),
            "it says that the work has passed, and its verdicts do not"
        );
        Ok(())
    }
}
