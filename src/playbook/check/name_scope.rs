//! The names that a template may use.

use super::graph::Outline;
use crate::model::{Delivery, Problem};
use crate::playbook::Reads;
use crate::template::Use;
use std::ops::Range;

const RUN: [&str; 12] = [
    "id",
    "slug",
    "dir",
    "playbook",
    "mode",
    "agents",
    "swarm",
    "branch",
    "repos",
    "task_file",
    "diff",
    "proof",
];
const ACCOUNT: [&str; 5] = ["unmet", "message", "verdicts", "risks", "cost"];
const PROJECT: [&str; 9] = [
    "name",
    "description",
    "root",
    "started_in",
    "stack",
    "checks",
    "install",
    "guides",
    "skills",
];
const PROOF: [&str; 5] = ["result", "finding", "tests", "changed_tests", "reason"];
const ROLE: [&str; 3] = ["provider", "model", "tools"];
const STEP: [&str; 7] = [
    "status", "text", "data", "file", "changed", "verdicts", "note",
];

/// Where a template stands in its playbook, which decides the names that it sees.
#[derive(Clone, Copy, Default)]
pub struct NameScope {
    /// The position of the template's step. A template outside any step sees every step.
    pub step: Option<usize>,
    /// `None` outside a fan-out. Inside one, whether the item may be an agent's words.
    pub item: Option<bool>,
    pub has_answer: bool,
    pub is_brief: bool,
    /// Whether the template is in a role that no step uses.
    pub is_role: bool,
    /// Whether the template is in the first word of a command's list.
    pub is_program: bool,
    /// Whether the template is rendered before the run begins.
    pub sees_only_inputs: bool,
}

type Mistake = (Range<usize>, Problem);

/// Refuses a path whose part at `depth` is none of the `known` ones.
fn member<'a>(
    used: &Use,
    depth: usize,
    kind: &str,
    known: impl IntoIterator<Item = &'a str> + Clone,
) -> Result<(), Mistake> {
    match used.path.get(depth) {
        Some((name, range)) if known.clone().into_iter().all(|known| known != name) => {
            Err((range.clone(), Problem::unknown(kind, name, known)))
        }
        _ => Ok(()),
    }
}

impl NameScope {
    pub fn check(
        self,
        used: &Use,
        outline: &mut Outline,
        findings: &mut Findings,
    ) -> Result<(), Mistake> {
        let (root, range) = &used.path[0];
        let attribute = used.path.get(1).map(|(name, _)| name.as_str());
        if self.sees_only_inputs && root != "inputs" {
            let problem = Problem::new(format!("`{root}` is not known before the run begins"));
            return Err((range.clone(), problem.help("use only `inputs` here")));
        }
        let in_step = self.step.is_some() || self.is_role;
        let has_agent_words = match root.as_str() {
            "task" => {
                outline.uses_task |= !self.is_brief && !used.guarded;
                outline.has_agent_inputs
            }
            "inputs" => {
                member(
                    used,
                    1,
                    "input",
                    outline.keys.inputs.names().collect::<Vec<_>>(),
                )?;
                outline.has_agent_inputs
            }
            "run" => {
                member(
                    used,
                    1,
                    "field of `run`",
                    RUN.into_iter().chain(Delivery::FIELDS),
                )?;
                if attribute == Some("proof") {
                    member(used, 2, "field of `run.proof`", PROOF)?;
                }
                findings.reads.proof |= attribute.is_none_or(|name| name == "proof");
                let is_of_delivery = attribute.is_some_and(|name| Delivery::FIELDS.contains(&name));
                findings.reads.account |= attribute.is_none_or(|name| ACCOUNT.contains(&name));
                findings.reads.repo_results |= attribute == Some("repos");
                findings.reads.diff |= attribute.is_none_or(|name| name == "diff");
                findings.reads.task_file |= attribute.is_none_or(|name| name == "task_file");
                outline.uses_task |= attribute == Some("task_file") && !self.is_brief;
                is_of_delivery || attribute.is_none_or(|name| ["repos", "proof"].contains(&name))
            }
            "project" => {
                member(used, 1, "field of `project`", PROJECT)?;
                false
            }
            "repos" => {
                findings.reads.repos = true;
                member(used, 2, "field of a repo", PROJECT)?;
                false
            }
            "steps" => self.check_step(used, outline, findings)?,
            "roles" if self.step.is_some() => {
                findings.reads.roles = true;
                member(
                    used,
                    1,
                    "role",
                    outline.keys.roles.names().collect::<Vec<_>>(),
                )?;
                member(used, 2, "field of a role", ROLE)?;
                false
            }
            "attempt" if in_step => false,
            "feedback" if in_step => true,
            "item" if self.item.is_some() => self.item == Some(true),
            "text" | "data" | "changed" if self.has_answer => self
                .step
                .is_some_and(|step| outline.graph.follows_an_agent(step)),
            "brief" if self.is_brief => true,
            // One role or file may serve steps with and without an item.
            "item" if used.guarded => false,
            _ => return Err((range.clone(), self.unknown(root, outline))),
        };
        findings.has_agent_words |= has_agent_words;
        let becomes_code = used.spliced.as_ref().or(self.is_program.then_some(range));
        if has_agent_words && let Some(range) = becomes_code {
            let message =
                format!("`{root}` may hold what an agent wrote, which cannot become a command");
            let problem = Problem::new(message).help("pass it as an argument, with no `safe`");
            return Err((range.clone(), problem));
        }
        Ok(())
    }

    /// Checks a use of `steps`, and returns whether the value may hold an agent's words.
    fn check_step(
        self,
        used: &Use,
        outline: &mut Outline,
        findings: &mut Findings,
    ) -> Result<bool, Mistake> {
        let Some((id, range)) = used.path.get(1) else {
            findings.reads.every_step = true;
            return Ok(self
                .step
                .is_none_or(|step| outline.graph.follows_an_agent(step)));
        };
        let Some((position, _, keys)) = outline.steps.get_full(id) else {
            return Err((
                range.clone(),
                Problem::unknown("step", id, outline.steps.keys().map(String::as_str)),
            ));
        };
        if let Some(step) = self
            .step
            .filter(|&step| !outline.graph.is_upstream(position, step))
        {
            let user = outline.steps.get_index(step).map_or("", |(user, _)| user);
            let help = if step == position {
                "a criterion sees its own step's `text`, `data` and `changed`".into()
            } else {
                format!("add \"{id}\" to the `needs` of `{user}`")
            };
            return Err((
                range.clone(),
                Problem::new(format!("step `{user}` uses `{id}` but does not need it")).help(help),
            ));
        }
        findings.reads.steps.insert(id.clone());
        member(
            used,
            2,
            "field of a step",
            STEP.into_iter()
                .chain(keys.for_each.is_set().then_some("each"))
                .chain(keys.pick.is_set().then_some("picked")),
        )?;
        let field = used.path.get(2);
        if let Some((_, range)) =
            field.filter(|(name, _)| name == "data" && !keys.schema.is_set() && !used.guarded)
        {
            return Err((
                range.clone(),
                Problem::new(format!("step `{id}` has no `data`"))
                    .help("give it a `schema`, or use its `text`"),
            ));
        }
        let is_status = field.is_some_and(|(name, _)| name == "status");
        Ok(!is_status && (outline.graph.follows_an_agent(position) || outline.has_agent_inputs))
    }

    fn unknown(self, name: &str, outline: &Outline) -> Problem {
        let known = [
            "task", "inputs", "run", "project", "repos", "roles", "steps", "attempt", "feedback",
        ];
        let answer = ["text", "data", "changed"]
            .into_iter()
            .filter(|_| self.has_answer);
        let problem = Problem::unknown(
            "variable",
            name,
            known
                .into_iter()
                .chain(answer)
                .chain(self.item.map(|_| "item")),
        );
        match name {
            "item" => problem.help("`item` is for a step with `for_each`"),
            "attempt" | "feedback" | "roles" => {
                problem.help(format!("`{name}` is for a step's own texts"))
            }
            "text" | "data" | "changed" => problem.help(format!(
                "`{name}` is for criteria; elsewhere write `steps.ID.{name}`"
            )),
            _ if outline.keys.inputs.named(name).is_some() => {
                problem.help(format!("did you mean `inputs.{name}`?"))
            }
            _ if outline.steps.contains_key(name) => {
                problem.help(format!("did you mean `steps.{name}`?"))
            }
            _ => problem,
        }
    }
}

/// What the templates that have been checked so far do.
#[derive(Default)]
pub struct Findings {
    pub reads: Reads,
    /// Whether any template has been found.
    pub is_computed: bool,
    /// Whether a template reads what an agent may have written.
    pub has_agent_words: bool,
}
