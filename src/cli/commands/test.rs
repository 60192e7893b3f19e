use super::check;
use crate::cli::arguments::complete;
use crate::cli::exit::{FAILED, SUCCESS};
use crate::config::{Config, Project};
use crate::engine::{State, StepState};
use crate::model::{Kind, Ruling, RunStatus, Source};
use crate::playbook::rehearsal::{ExpectKeys, Rehearsal};
use crate::playbook::{self, Library, stem};
use crate::run::{Frontend, LiveRun, Options, RehearsalRun, block_on, drive};
use crate::store::Run;
use crate::text::{count, printable};
use crate::view::{self, report};
use anyhow::{Result, ensure};
use console::style;
use indexmap::IndexSet;
use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

const LOG_TAIL: u64 = 4 * 1024;

#[derive(clap::Args)]
pub struct Args {
    /// Whose rehearsals to play [default: every playbook's]
    #[arg(value_name = "PLAYBOOK", add = complete::playbooks())]
    playbooks: Vec<String>,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    play_all(project, &args.playbooks)
}

pub fn play_all(project: &Project, playbooks: &[String]) -> Result<u8> {
    let library = Library::new(project)?;
    let config = Config::load(project)?;
    let mut played = 0;
    let mut failed = 0;
    let mut untested = 0;
    for source in check::chosen(&library, project, playbooks)? {
        let files = Rehearsal::files(&library, &source);
        ensure!(
            playbooks.is_empty() || !files.is_empty(),
            "{} has no rehearsal, so it is untested; write rehearsals/{}.toml beside it",
            source.name,
            stem(&source.path)
        );
        if files.is_empty() {
            let name = printable(&library.name(&source.path));
            view::print(format!(
                "{} {name} is untested: it has no rehearsal\n",
                style("?").yellow()
            ));
            untested += 1;
        }
        for path in files {
            let Some(misses) = play(&library, &config, &source, &path)? else {
                return Ok(crate::cli::exit::INTERRUPTED);
            };
            let sign = if misses.is_empty() {
                style("✓").green()
            } else {
                style("✗").red()
            };
            view::print(format!(
                "{sign} {}\n{}",
                printable(&library.name(&path)),
                printable(&textwrap::indent(&misses.concat(), "    "))
            ));
            played += 1;
            failed += usize::from(!misses.is_empty());
        }
    }
    let untested = if untested > 0 {
        format!("; {} untested", count(untested, "playbook"))
    } else {
        String::new()
    };
    view::print(format!(
        "\n{} played with scripted agents, {failed} failed{untested}\n",
        count(played, "rehearsal")
    ));
    Ok(if failed == 0 { SUCCESS } else { FAILED })
}

/// Plays a rehearsal, and lists the expectations that it missed, or gives `None` if interrupted.
fn play(
    library: &Library,
    config: &Config,
    source: &Rc<Source>,
    path: &Path,
) -> Result<Option<Vec<String>>> {
    let loaded = playbook::load(library, config, source)?;
    let rehearsal = Rehearsal::load(library, path)?;
    let mut run = RehearsalRun::new(
        library,
        loaded,
        &rehearsal,
        None,
        Options::default(),
        &Frontend::default(),
        Duration::ZERO,
    )?;
    run.use_own_answers();
    let (claimed, _sample) = run.begin(String::new())?;
    let live = LiveRun::new(claimed.into_owned(), Box::new(|_, _| {}));
    let status = block_on(drive(&live))?.status;
    let misses = live.read(|state| {
        let report = report::markdown(live.run(), state);
        let mut misses = compare(
            &rehearsal.keys.expect.get().cloned().unwrap_or_default(),
            state,
            &report,
        );
        if !misses.is_empty() {
            misses.extend(output_of_failures(live.run(), state));
            misses.push(format!(
                "in {}, whose report follows\n\n{report}",
                rehearsal.source.name
            ));
        }
        warn_of_idle_replies(&rehearsal, state);
        misses
    });
    Ok((status != RunStatus::Interrupted).then_some(misses))
}

/// Quotes the logs of failed steps, since they are removed with the rehearsal's folder.
fn output_of_failures(run: &Run, state: &State) -> Vec<String> {
    let mut quotes = Vec::new();
    for node in state.steps().into_iter().map(|step| &state[step]) {
        let Some(failure) = &node.round.failure else {
            continue;
        };
        let missed = node
            .round
            .verdicts
            .iter()
            .filter(|verdict| verdict.result == Ruling::Failed);
        let logs: IndexSet<&String> = failure
            .log
            .iter()
            .chain(missed.flat_map(|verdict| &verdict.log))
            .collect();
        for tail in logs
            .into_iter()
            .map(|log| run.tail(log, LOG_TAIL))
            .filter(|tail| !tail.trim().is_empty())
        {
            quotes.push(format!(
                "{} failed with this output:\n{}\n",
                node.id(),
                textwrap::indent(tail.trim_end(), "  │ ")
            ));
        }
    }
    quotes
}

/// Warns of replies for steps that the run does not have. They are no error, since a playbook that
/// removes a step may share the rehearsal of the one that it extends.
fn warn_of_idle_replies(rehearsal: &Rehearsal, state: &State) {
    let is_scripted = |kind| matches!(kind, Kind::Agent | Kind::Command | Kind::FanOut);
    let names: BTreeSet<&str> = state
        .all_steps()
        .map(|step| &state[step])
        .filter(|node| is_scripted(node.spec.kind))
        .map(StepState::id)
        .collect();
    for (id, replies) in rehearsal
        .keys
        .replies
        .entries()
        .filter(|(id, _)| !names.contains(id.as_str()))
    {
        let place = replies.span.place();
        view::tell(view::progress::warning(&format!(
            "{place}: the run had no agent or command `{id}` to give this reply"
        )));
    }
}

fn compare(expect: &ExpectKeys, state: &State, report: &str) -> Vec<String> {
    let mut misses = Vec::new();
    let mut check = |what: String, expected: String, found: String| {
        misses.extend(
            (expected != found).then(|| format!("{what}: expected {expected}, found {found}\n")),
        );
    };
    check(
        "the run".into(),
        expect
            .status
            .get()
            .map_or("succeeded", String::as_str)
            .into(),
        state.status.name().into(),
    );
    for (id, status) in expect.steps.entries() {
        check(
            format!("step {id}"),
            status.value.clone(),
            state
                .find(id)
                .map_or("no such step", |step| state.step_status(step).name())
                .into(),
        );
    }
    for (id, attempts) in expect.attempts.entries() {
        check(
            format!("attempts of {id}"),
            attempts.0.to_string(),
            state.find(id).map_or("no such step".into(), |step| {
                state[step].history.attempts.len().to_string()
            }),
        );
    }
    if let Some(changed) = expect.changed.values() {
        check(
            "changed files".into(),
            format!("{:?}", BTreeSet::from_iter(changed)),
            format!("{:?}", state.changes.paths()),
        );
    }
    let lacking = expect
        .report
        .items()
        .iter()
        .filter(|text| !report.contains(text.as_str()));
    misses.extend(lacking.map(|text| format!("the report lacks {:?}\n", text.value)));
    misses
}
