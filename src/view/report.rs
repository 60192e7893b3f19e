//! The account of a run, in Markdown.

use super::files::{self, ChangedFile};
use super::markdown::{escape, table};
use super::{branch, ending, proof, question, words};
use crate::engine::{Phase, State, Step, StepState, steps_of_all_rounds};
use crate::model::{
    Kind, Measure, Proof, Ruling, RunStatus, SUMMARY, StepStatus, Verdict, remaining_risks,
};
use crate::secrets::Secrets;
use crate::store::Run;
use crate::text::{count, excerpt, printable, some_of, without_colours};
use indexmap::IndexSet;

/// In a longer run, the commands that simply passed are left out.
const ALL_STEPS_UP_TO: usize = 60;
const MAX_RISK_LINES: usize = 40;
const MAX_FILES: usize = 100;

struct Report<'a> {
    run: &'a Run,
    state: &'a State,
    steps: Vec<Step>,
    proof: Option<String>,
}

impl<'a> Report<'a> {
    fn new(run: &'a Run, state: &'a State) -> Self {
        Self {
            run,
            state,
            steps: state.steps(),
            proof: proof::paragraph(state, None),
        }
    }
}

/// Returns the text of the report's last section.
pub fn conclusion(run: &Run, state: &State) -> String {
    Report::new(run, state).conclusion()
}

pub fn markdown(run: &Run, state: &State) -> String {
    let report = Report::new(run, state);
    let risks = risks(run, state)
        .into_iter()
        .map(|(step, risks)| format!("From {}:\n\n{}\n", escape(&step), escape(&risks)));
    let sections = [
        ("Steps", report.steps()),
        ("Contests", report.contests()),
        ("Open questions", question::unanswered(state)),
        ("Failures", report.failures()),
        ("Fallbacks", report.fallbacks()),
        ("Criteria", report.criteria()),
        ("Missed by earlier attempts", report.earlier_misses()),
        ("Files changed", report.changes()),
        ("Work that has not landed", report.unlanded()),
        ("Ignored files, which do not land", report.set_aside()),
        (
            "Scope violations",
            list(
                state
                    .changes
                    .violations()
                    .iter()
                    .flat_map(|(step, measure)| violations(&state[*step], measure)),
            ),
        ),
        ("Warnings", list(state.warnings.iter().cloned())),
        ("Remaining risks", risks.collect::<Vec<_>>().join("\n")),
        ("Conclusion", report.conclusion()),
    ];
    let sections = sections
        .into_iter()
        .filter(|(_, body)| !body.trim().is_empty());
    report.head()
        + &sections
            .map(|(title, body)| format!("\n## {title}\n\n{}\n", body.trim_end()))
            .collect::<String>()
}

fn list(items: impl Iterator<Item = String>) -> String {
    items
        .map(|item| format!("- {}\n", escape(&excerpt(&item, 2000))))
        .collect()
}

/// Returns the roles that have been at work.
pub fn agents(state: &State) -> Vec<String> {
    let nodes = state
        .all_steps()
        .map(|step| &state[step])
        .filter(|node| !node.history.attempts.is_empty());
    nodes
        .filter_map(|node| node.terms().role.clone())
        .collect::<IndexSet<_>>()
        .into_iter()
        .collect()
}

/// Returns what each agent has put under "Remaining risks", with the id of its step.
pub fn risks(run: &Run, state: &State) -> Vec<(String, String)> {
    let secrets = Secrets::of_environment();
    let lift = |node: &StepState| {
        let text = match run.text(node.round.answer.as_ref()) {
            Ok(text) => text,
            Err(error) => {
                return Some((
                    node.id().into(),
                    format!("Its risks are unknown: {error:#}"),
                ));
            }
        };
        let risks = secrets.mask(&remaining_risks(&without_colours(&text))?);
        let lines: Vec<&str> = risks.lines().take(MAX_RISK_LINES).collect();
        Some((node.id().into(), lines.join("\n")))
    };
    state
        .steps()
        .into_iter()
        .map(|step| &state[step])
        .filter(|node| node.spec.kind == Kind::Agent)
        .filter_map(lift)
        .collect()
}

/// Returns the playbook's own summary, which is rendered when the run ends.
pub fn summary(run: &Run, state: &State) -> Option<String> {
    let has_ended = state.status != RunStatus::Running && state.is_finished;
    Some(run.tail(SUMMARY, crate::model::MAX_ANSWER as u64))
        .filter(|summary| has_ended && !summary.trim().is_empty())
        .map(|summary| Secrets::of_environment().mask(&summary))
}

fn violations(node: &StepState, measure: &Measure) -> Vec<String> {
    let (id, paths) = (node.id(), some_of(&measure.strayed));
    let strayed = match (&measure.strayed_patch, node.terms().scope()) {
        (Some(patch), _) => format!("{id} changed {paths}, which did not land. See {patch}."),
        (None, Some(_)) => {
            format!("{id} changed {paths}, out of its scope. The change is still in the tree.")
        }
        (None, None) => format!("{paths} changed while {id} was at work, though it is no writer."),
    };
    let meddled = measure
        .meddled
        .as_ref()
        .map(|meddled| format!("While {id} was at work, {meddled}."));
    let hidden = measure.hidden_patch.as_ref().map(|patch| {
        format!("After {id}, some work was only in a stash or a commit of its tree, and did not land. See {patch}.")
    });
    let unsupported = (!measure.unsupported.is_empty()).then(|| {
        format!(
            "{id} changed {}, whose name is not UTF-8.",
            some_of(&measure.unsupported)
        )
    });
    [
        (!paths.is_empty()).then_some(strayed),
        meddled,
        hidden,
        unsupported,
    ]
    .into_iter()
    .flatten()
    .collect()
}

impl Report<'_> {
    fn nodes(&self) -> impl Iterator<Item = &StepState> {
        self.steps.iter().map(|&step| &self.state[step])
    }

    fn head(&self) -> String {
        let (state, header) = (self.state, &self.state.header);
        let step_count = words::step_count(state);
        let spending = &state.spending;
        let tokens = (spending.input_tokens > 0).then(|| {
            format!(
                "{} tokens in, {} out",
                spending.input_tokens, spending.output_tokens
            )
        });
        let totals = [
            Some(format!(
                "{} {} done in {}",
                step_count.lead_in(),
                count(step_count.all, "step"),
                words::duration(state.clock.worked())
            )),
            words::run_cost(state),
            tokens,
        ];
        let agents = agents(state);
        let facts = [
            (!header.task.trim().is_empty()).then(|| format!("Task: {}", words::title(header))),
            Some(words::join(totals, " · ")),
            (!agents.is_empty()).then(|| {
                format!(
                    "Agents: {} ({} mode)",
                    agents.join(", "),
                    state.settings.mode.name()
                )
            }),
            state
                .settings
                .sandbox
                .as_ref()
                .map(|sandbox| format!("Sandbox: on, {}", sandbox.network())),
            Some(match header.rehearsal {
                true => "A rehearsal: the agents were scripted, and its folder is not kept.".into(),
                false => format!("Folder: {}", words::folder(self.run, state).display()),
            }),
        ];
        let of_branch = branch::facts(state)
            .into_iter()
            .map(|(name, value)| format!("{name}: {value}"));
        format!(
            "# {}: {}\n\n{}{}",
            escape(&header.playbook),
            words::run_status(state),
            self.proof
                .iter()
                .map(|proof| format!("{proof}\n\n"))
                .collect::<String>(),
            list(facts.into_iter().flatten().chain(of_branch))
        )
    }

    fn steps(&self) -> String {
        let state = self.state;
        let steps = steps_of_all_rounds(state);
        let is_routine = |node: &StepState| {
            steps.len() > ALL_STEPS_UP_TO
                && node.spec.kind == Kind::Command
                && matches!(node.phase, Phase::Done | Phase::Pending | Phase::Retired)
        };
        let row = |&step: &Step| {
            let node = &state[step];
            let status = words::status(state, step);
            vec![
                node.id().into(),
                if node.history.attempts.len() > 1 {
                    format!("{status} ×{}", node.history.attempts.len())
                } else {
                    status.into()
                },
                node.terms().role.clone().unwrap_or_default(),
                words::elapsed(node, state.clock.updated())
                    .map(words::duration)
                    .unwrap_or_default(),
                words::step_cost(state, node.history.spending.cost),
                node.round
                    .answer
                    .as_ref()
                    .filter(|answer| answer.bytes > 0)
                    .map(|answer| answer.file.clone())
                    .or_else(|| node.round.person.choice.clone())
                    .unwrap_or_default(),
            ]
        };
        let head = ["Step", "Status", "Role", "Time", "Cost", "Answer"]
            .map(String::from)
            .to_vec();
        let rows: Vec<_> = [head]
            .into_iter()
            .chain(
                steps
                    .iter()
                    .filter(|&&step| !is_routine(&state[step]))
                    .map(row),
            )
            .collect();
        let left_out = match steps.len() + 1 - rows.len() {
            0 => String::new(),
            number => {
                format!(
                    "Left out: {}, done or pending. `flow status` lists them.",
                    count(number, "command")
                )
            }
        };
        if rows.len() > 1 {
            format!("{}\n{left_out}", table(&rows))
        } else {
            left_out
        }
    }

    fn contests(&self) -> String {
        let contests = self
            .steps
            .iter()
            .filter(|&&step| self.state[step].is_open_contest());
        let describe = |&step: &Step| {
            let standings = super::contest::standings(self.run, self.state, step);
            format!("{}:\n\n{standings}", escape(self.state[step].id()))
        };
        contests.map(describe).collect::<Vec<_>>().join("\n")
    }

    fn failures(&self) -> String {
        let asking = self.state.unanswered();
        let asking: IndexSet<&str> = asking.map(|(step, _)| self.state[step].id()).collect();
        let describe = |node: &StepState| {
            let failure = node.round.failure.as_ref();
            let failure = failure.filter(|_| !asking.contains(node.id()))?;
            // A contest's hint is for its own failure. A plain fan-out's hint is for its instances.
            let is_entrant = node
                .parent
                .is_some_and(|parent| self.state[parent].is_open_contest());
            let is_hinted =
                node.is_open_contest() || (node.spec.kind != Kind::FanOut && !is_entrant);
            let has_stop = failure.reason.ends_with(['.', '?', '!']);
            let stop = if has_stop { "" } else { "." };
            let in_place =
                node.terms().scope().is_some() && !node.history.files.delivered.is_empty();
            let parts = [
                Some(format!("{}: {}{stop}", node.id(), failure.reason)),
                // A rehearsal's folder is thrown away.
                failure
                    .log
                    .as_ref()
                    .filter(|_| !self.state.header.rehearsal)
                    .map(|log| format!("See {log}.")),
                matches!(node.phase, Phase::Tolerated | Phase::Skipped(_))
                    .then(|| "The run went on without it.".into()),
                in_place.then(|| "Its changes are still in the tree.".into()),
                node.terms()
                    .hint
                    .as_ref()
                    .filter(|_| is_hinted)
                    .map(|hint| format!("Hint: {hint}")),
            ];
            Some(words::join(parts, " "))
        };
        list(self.nodes().filter_map(describe))
    }

    fn fallbacks(&self) -> String {
        let mut lines = Vec::new();
        for node in self.nodes() {
            for handover in node.history.fallbacks.handovers() {
                let work = if handover.judge { "judging" } else { "work" };
                lines.push(format!(
                    "{}: {} took the {work} over from {} ({})",
                    node.id(),
                    handover.to,
                    handover.from,
                    handover.reason
                ));
            }
        }
        list(lines.into_iter())
    }

    fn criteria(&self) -> String {
        let describe = |&step: &Step| {
            let node = &self.state[step];
            let verdicts = node
                .round
                .verdicts
                .iter()
                .map(|verdict| verdict_line(node.id(), verdict));
            // A branch that the playbook did not take, or may not, leaves nothing unchecked.
            let is_on_skipped_path =
                matches!(&node.phase, Phase::Skipped(_)) && node.history.attempts.is_empty();
            let is_unchecked = node.round.verdicts.is_empty()
                && node.spec.kind != Kind::FanOut
                && !is_on_skipped_path
                && !node.is_undecided();
            let why = match self.state.step_status(step) {
                StepStatus::Skipped => "the step was skipped",
                StepStatus::Failed => "the step failed first",
                _ => "the step has not ended",
            };
            let unchecked = node
                .terms()
                .criteria
                .iter()
                .filter(|_| is_unchecked)
                .map(|criterion| format!("{}, not checked: {criterion} ({why})", node.id()));
            verdicts.chain(unchecked).collect::<Vec<_>>()
        };
        let passed =
            self.state.last_checks.steps().filter(|check| {
                !self.steps.contains(check) && self.state[*check].phase == Phase::Done
            });
        list(
            self.steps
                .iter()
                .copied()
                .chain(passed)
                .flat_map(|step| describe(&step)),
        )
    }

    /// Lists the criteria that the attempts before each step's last have missed.
    fn earlier_misses(&self) -> String {
        let mut lines = Vec::new();
        for node in self.nodes() {
            for (attempt, number) in node
                .history
                .attempts
                .iter()
                .zip(1..node.history.attempts.len())
            {
                let name = format!("{}, attempt {number}", node.id());
                let verdicts = attempt.verdicts.iter();
                let misses = verdicts.filter(|verdict| verdict.result == Ruling::Failed);
                lines.extend(misses.map(|verdict| verdict_line(&name, verdict)));
            }
        }
        list(lines.into_iter())
    }

    fn changes(&self) -> String {
        let files = files::of_run(self.run, self.state);
        let describe = |file: &ChangedFile| {
            let former = file.former_path.as_ref().map(|path| format!("{path} to "));
            let author = match file.steps.is_empty() {
                true => "a command, a hook or a person".into(),
                false => some_of(&file.steps),
            };
            format!(
                "{} {}{}{} ({author})",
                file.status,
                former.unwrap_or_default(),
                file.path,
                words::in_repo(file.repo)
            )
        };
        let more = files.len().saturating_sub(MAX_FILES);
        let more = (more > 0).then(|| format!("and {more} more, which `flow diff` shows"));
        list(files.iter().take(MAX_FILES).map(describe).chain(more))
    }

    fn unlanded(&self) -> String {
        list(
            self.state
                .unlanded()
                .map(|(step, place)| format!("{}: {place}", self.state[step].id())),
        )
    }

    fn set_aside(&self) -> String {
        let describe = |&step: &Step| {
            let (id, aside) = (
                self.state[step].id(),
                &self.state[step].history.files.set_aside,
            );
            let folder = crate::model::aside_name(&self.state.file_stem(step));
            (!aside.is_empty()).then(|| format!("{id}: {}. See {folder}.", some_of(aside)))
        };
        list(self.steps.iter().filter_map(describe))
    }

    fn conclusion(&self) -> String {
        let (run, state) = (self.run, self.state);
        let is_in_checkout = !state.changes.ledger().is_empty() && state.header.branch.is_none();
        let next = (is_in_checkout && state.status == RunStatus::Succeeded && !state.undone).then(|| {
            format!("Next: look at the change with `flow diff {}`, commit it, and open a pull request.", run.id)
        });
        // A summary speaks of a result, which a run that waits for an answer has not got.
        let summary =
            summary(run, state).filter(|_| state.status != RunStatus::Paused && !state.undone);
        let summary = summary.map(|summary| {
            summary
                .trim()
                .lines()
                .map(escape)
                .collect::<Vec<_>>()
                .join("\n")
        });
        let paragraphs = [
            // In a terminal, the top of the report has scrolled away by now.
            self.proof
                .clone()
                .filter(|_| state.status == RunStatus::Succeeded && !state.undone),
            summary.or(next),
            branch::conclusion(state).map(|conclusion| escape(&conclusion)),
            ending(run, state).map(|ending| escape(&ending)),
        ];
        printable(&words::join(paragraphs, "\n\n"))
    }
}

fn verdict_line(of: &str, verdict: &Verdict) -> String {
    let evidence = if verdict.is_routine() || verdict.evidence.is_empty() {
        String::new()
    } else if let Some(proof) = &verdict.proof {
        proof_evidence(verdict, proof)
    } else {
        format!(" ({})", excerpt(&verdict.evidence, 400))
    };
    let result = verdict.result.name();
    format!("{of}, {result}: {}{evidence}", verdict.criterion)
}

/// The report opens with the proof. So only a miss needs its evidence, without the advice for the agent.
fn proof_evidence(verdict: &Verdict, proof: &Proof) -> String {
    let evidence = match verdict.result == Ruling::Failed && !proof.needs_person {
        true => excerpt(
            verdict.evidence.split("\n\n").next().unwrap_or_default(),
            400,
        ),
        false => proof.remark(),
    };
    format!(" ({evidence})")
}
