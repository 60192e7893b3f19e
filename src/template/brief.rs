//! Renders the briefs of agents and judges, which are templates of flow's own.

use super::Renderer;
use super::context::{extended, value};
use crate::model::{Brief, EarlierWork, Merge, Need, Places, Proof, Remarks, proof_lines};
use crate::text::some_of;
use anyhow::Result;
use serde::Serialize;
use serde_json::{Value as Json, json};

/// The name of the file that includes flow's own templates. It is empty, since no playbook does.
pub const FLOW_TEMPLATES: &str = "";
pub const BRIEF: &str = "flow/brief.md";
pub const JUDGE: &str = "flow/judge.md";
pub const PICK: &str = "flow/pick.md";

/// The facts of a brief that are only known once its attempt has a workspace and a provider.
#[derive(Default)]
pub struct AttemptFacts<'a> {
    pub has_team_tools: bool,
    /// `None` if the provider cannot enforce the limit.
    pub max_turns: Option<u32>,
    /// The paths at which the step's earlier work gave way to someone else's.
    pub lost: &'a [String],
}

#[derive(Serialize)]
pub struct JudgeBrief<'a> {
    pub step: &'a str,
    pub instructions: &'a str,
    pub statement: &'a str,
    /// The paths of the change and of the step's answer.
    pub diff: String,
    pub answer: Option<String>,
    #[serde(skip)]
    pub proof: Option<&'a Proof>,
    pub remarks: Json,
    /// Whether the judge is asked again, because its first verdict could not be read.
    pub again: bool,
}

#[derive(Serialize)]
pub struct PickBrief<'a> {
    pub step: &'a str,
    pub instructions: String,
    pub standard: String,
    /// Each entrant's label, and the path of its work.
    pub entries: Vec<(&'a str, String)>,
}

pub fn render_brief(
    renderer: Renderer,
    brief: &Brief,
    places: &Places,
    attempt_facts: &AttemptFacts,
) -> Result<String> {
    let mut instructions = renderer.prose(&brief.instructions)?;
    if instructions.is_empty() {
        instructions.clone_from(&brief.subagent_instructions);
    }
    let needs = brief.needs.iter().map(|need| need_json(need, places));
    let more_needs = brief
        .more_needs
        .as_ref()
        .map(|more| json!({ "count": more.count, "file": places.file(&more.file) }));
    let earlier = brief
        .earlier
        .as_ref()
        .map(|work| earlier_json(work, places, attempt_facts.lost));
    let messages = brief
        .messages
        .iter()
        .map(|message| json!({ "from": message.from, "text": message.text }));
    let names = json!({
        "step": brief.step,
        "role": brief.role,
        "prompt": renderer.prose(&brief.prompt)?.trim_matches('\n'),
        "duty": renderer.prose(&brief.duty)?.trim(),
        "instructions": instructions.trim(),
        "isolated": brief.workspace.is_own_worktree(),
        "dir": brief.dir,
        "scope": brief.scope,
        "criteria": brief.criteria,
        "checks": brief.checks,
        "test_rules": brief.test_rules,
        "proof": brief.proof.as_ref().map(proof_json),
        "merge": brief.merge.as_ref().map(|merge| merge_json(merge, places)),
        "needs": needs.collect::<Json>(),
        "more_needs": more_needs,
        "earlier": earlier,
        "schema": brief.schema,
        "raw": brief.raw,
        "interrupted": brief.interrupted,
        "reused": brief.reused,
        "lost": attempt_facts.lost,
        "patch": brief.patch.as_ref().map(|patch| places.file(patch)),
        "team_tools": attempt_facts.has_team_tools,
        "max_turns": attempt_facts.max_turns,
        "messages": messages.collect::<Json>(),
        "remarks": remarks_json(&brief.remarks, places),
    });
    render(renderer, BRIEF, &names)
}

pub fn render_judge_brief(renderer: Renderer, brief: &JudgeBrief) -> Result<String> {
    let mut names = serde_json::to_value(brief)?;
    names["proof"] = brief.proof.map(proof_json).into();
    render(renderer, JUDGE, &names)
}

pub fn render_pick_brief(renderer: Renderer, brief: &PickBrief) -> Result<String> {
    render(renderer, PICK, &serde_json::to_value(brief)?)
}

/// Describes a step that this one needs, as an agent reads it.
pub fn need_json(need: &Need, places: &Places) -> Json {
    json!({
        "id": need.id,
        "status": need.status,
        "file": need.file.as_ref().map(|file| places.file(file)).unwrap_or_default(),
        "summary": need.summary,
        "changed": need.changed,
        "note": need.note,
        "edited": need.edited,
    })
}

pub fn remarks_json(remarks: &Remarks, places: &Places) -> Json {
    let file = remarks.file.as_ref().map(|file| places.file(file));
    json!({ "shown": remarks.shown, "file": file })
}

fn proof_json(proof: &Proof) -> Json {
    let mut names = proof.json();
    names["text"] = proof_lines(Some(proof), &[], &str::to_owned)
        .join("\n")
        .into();
    names["has_declarations"] = proof.has_declarations().into();
    names
}

fn merge_json(merge: &Merge, places: &Places) -> Json {
    let failure = merge.failure.as_ref();
    let log = failure.and_then(|failure| failure.log.as_ref());
    json!({
        "name": merge.name,
        "ours": merge.ours,
        "theirs": merge.theirs,
        "conflicts": merge.conflicts,
        "commits": merge.commits,
        "failure": failure.map(|failure| &failure.reason),
        "log": log.map(|log| places.file(log)),
    })
}

fn earlier_json(work: &EarlierWork, places: &Places, lost: &[String]) -> Json {
    json!({
        "file": work.file.as_ref().map(|file| places.file(file)),
        "answer": work.answer,
        "edited": work.edited,
        "starts_over": work.starts_over,
        "changed": some_of(work.changed.iter().filter(|path| !lost.contains(path))),
    })
}

fn render(renderer: Renderer, template: &str, brief: &Json) -> Result<String> {
    let context = extended(renderer.context, [("brief", value(brief))]);
    renderer.templates.file(FLOW_TEMPLATES, template, &context)
}
