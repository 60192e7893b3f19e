//! Packs an attempt's events, report and files for the run.

use crate::folder::RunFolder;
use crate::model::{Event, Failure, Outcome, Report, Request};
use crate::remote::messages::{AttemptResult, RESULT};
use crate::remote::parcel::MAX_PARCEL;
use crate::remote::server::ParcelItem;
use crate::remote::vet::{answer_file, is_own_file};
use anyhow::Result;
use bytesize::ByteSize;
use std::collections::BTreeSet;

/// Of a longer log, only the end goes to the run.
const MAX_LOG: u64 = 8 << 20;
/// This much of a parcel is left free for the events and the report.
const MARGIN: u64 = 16 << 20;

/// Gives the parcel, and a summary for the worker's log.
pub fn without_files(report: Report) -> Result<(Vec<ParcelItem>, String)> {
    parcel(Vec::new(), report, Vec::new())
}

pub fn with_files(
    request: &Request,
    folder: &RunFolder,
    mut events: Vec<Event>,
    report: Report,
) -> Result<(Vec<ParcelItem>, String)> {
    let listed = ["logs", "patches"]
        .into_iter()
        .flat_map(|name| folder.files_in(name));
    let own = listed.chain(answer_file(request).map(Into::into));
    let mut names: BTreeSet<String> = own.filter(|name| is_own_file(request, name)).collect();
    for event in &events {
        let changes = match event {
            Event::Measured { measure, .. } => &measure.changes,
            Event::Amended { changes, .. } => changes,
            _ => continue,
        };
        let versions = changes.iter().flat_map(|change| change.versions());
        names.extend(versions.map(|blob| format!("blobs/{}", blob.id)));
    }
    let start = |name: &str| match name.ends_with(".log") && answer_file(request) != Some(name) {
        true => folder.size(name).saturating_sub(MAX_LOG),
        false => 0,
    };

    let size: u64 = names
        .iter()
        .map(|name| folder.size(name) - start(name))
        .sum();
    let limit = MAX_PARCEL as u64 - MARGIN;
    if size > limit {
        // Only the attempt's cost is still reported.
        events.retain_mut(|event| match event {
            Event::Replied { answer, .. } => {
                *answer = None;
                true
            }
            _ => false,
        });
        let reason = format!(
            "its changes and logs have {}, and a worker can send at most {}; run this step without --workers",
            ByteSize(size),
            ByteSize(limit)
        );
        return parcel(
            events,
            Outcome::Failed(Failure::new(reason)).into(),
            Vec::new(),
        );
    }
    // An empty answer has no file, and nor has a version that is not kept.
    let read = |name: String| {
        let bytes = folder.piece(&name, start(&name), u64::MAX).ok()?;
        Some(ParcelItem { name, bytes })
    };
    parcel(events, report, names.into_iter().filter_map(read).collect())
}

fn parcel(
    events: Vec<Event>,
    report: Report,
    mut files: Vec<ParcelItem>,
) -> Result<(Vec<ParcelItem>, String)> {
    let summary = match (&report.outcome, report.outcome.failure()) {
        (_, Some(failure)) => failure.reason.clone(),
        (Outcome::Passed, _) => "passed".into(),
        _ => "interrupted".into(),
    };
    files.push(ParcelItem::json(RESULT, &AttemptResult { events, report })?);
    Ok((files, summary))
}
