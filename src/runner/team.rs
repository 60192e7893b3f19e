//! The team tools: what members of a swarm can ask of the run.

use super::attempt::Attempt;
use super::cast::Cast;
use super::orders::{find_step, message_event};
use super::{Runner, Scene};
use crate::document::Problem;
use crate::engine::{Added, Event, Item, Kind, Phase, State, Step};
use crate::playbook::Task;
use crate::store::control::TeamCall;
use anyhow::{Context, Result, ensure};
use serde_json::{Value as Json, json};

impl Attempt<'_> {
    pub fn has_team_tools(&self, cast: &Cast) -> Result<bool> {
        let wanted = self.renderer().one(&self.site.step.keys.swarm)?.unwrap_or_default();
        let has_them = self.runner.scene(|scene| scene.abilities(cast.provider.as_deref()).team_tools);
        if wanted && !has_them && !self.runner.state().header.rehearsal {
            self.runner.warn(format!(
                "the provider `{}` has no team tools, so its agents work side by side without them",
                cast.provider()?
            ))?;
        }
        Ok(wanted && has_them)
    }

    /// Starts the MCP server that passes this member's calls on.
    pub fn team_tools_command(&self) -> Result<Vec<String>> {
        let program = std::env::current_exe()?.to_string_lossy().into_owned();
        Ok(vec![program, crate::team_tools::ARGUMENT.into(), self.runner.stage.run.owner(), self.id.clone()])
    }
}

impl Runner {
    pub(super) fn serve_member(&self, id: &str, call: TeamCall) -> Result<String> {
        let member = find_step(&self.state(), id)?;
        ensure!(self.state()[member].phase == Phase::Running, "`{id}` is not at work");
        let mut said = match call {
            TeamCall::ListTasks => serde_json::to_string_pretty(&task_list(&self.state(), member))?,
            TeamCall::SendMessage { to, text } => {
                let event =
                    self.scene(|scene| message_event(scene.state, id, &full_id(scene.state, member, &to), &text))?;
                self.record(event).map(|()| "Sent.".to_owned())?
            }
            TeamCall::AddTask { item } => {
                let (task, event) = self.scene(|scene| scene.add_task(member, item))?;
                event.map(|event| self.record(event)).transpose()?;
                format!("The task is `{task}`.")
            }
            TeamCall::ReadMessages => return self.deliver_messages(member),
        };
        let unread = self.state().unread(member).count();
        if unread > 0 {
            said += &format!("\n\nYou have {}: call read_messages.", crate::text::count(unread, "unread message"));
        }
        Ok(said)
    }

    fn deliver_messages(&self, member: Step) -> Result<String> {
        let unread: Vec<_> = self.state().unread(member).cloned().collect();
        let Some(last) = unread.last() else { return Ok("No new messages.".into()) };
        self.record(Event::Heard { step: self.id(member), until: last.seq })?;
        let messages: Json =
            unread.iter().map(|message| json!({ "from": message.from, "text": message.text })).collect();
        Ok(serde_json::to_string_pretty(&messages)?)
    }
}

fn task_list(state: &State, member: Step) -> Json {
    let describe = |step: Step| {
        let (node, terms) = (&state[step], state[step].terms());
        json!({
            "id": node.id(),
            "you": step == member,
            "role": terms.role,
            "status": state.step_status(step),
            "description": terms.description,
            "needs": node.spec.needs,
            "edit": terms.scope().map_or(json!([]), |scope| scope.editable().map_or(json!(["**"]), |paths| json!(paths))),
        })
    };
    state.steps().into_iter().filter(|&step| state[step].spec.kind == Kind::Agent).map(describe).collect()
}

/// The step whose children a member's added tasks are.
fn group_of(state: &State, member: Step) -> Step {
    state[member].parent.filter(|_| state[member].spec.item.is_some()).unwrap_or(member)
}

/// Members may call each other by an item's id, or by a step's name in their own playbook.
fn full_id(state: &State, member: Step, name: &str) -> String {
    let group = state[group_of(state, member)].id();
    let prefix = group.rfind('/').map_or("", |slash| &group[..=slash]);
    [format!("{group}[{name}]"), format!("{prefix}{name}")]
        .into_iter()
        .find(|id| state.find(id).is_some())
        .unwrap_or_else(|| name.into())
}

impl Scene<'_> {
    /// The task's id, and its event unless the member has added it before, as it may after a crash.
    fn add_task(self, member: Step, mut value: Json) -> Result<(String, Option<Event>)> {
        let state = self.state;
        let (group, adder) = (group_of(state, member), &state[member]);
        let prompt =
            value["prompt"].as_str().filter(|prompt| !prompt.trim().is_empty()).context("the task needs a `prompt`")?;
        let is_twin = |item: &Item| {
            item.added.as_ref().is_some_and(|added| added.by == adder.id()) && item.value["prompt"] == prompt
        };
        if let Some(&twin) =
            state[group].children.iter().find(|&&child| state[child].spec.item.as_deref().is_some_and(is_twin))
        {
            return Ok((state[twin].id().into(), None));
        }
        ensure!(state.tasks < state.settings.limits.max_tasks, "the run has as many tasks as `max_tasks` allows");
        self.check_room(1)?;
        let site = self.site(group)?;
        if value["id"].is_null() {
            let free = (1..)
                .map(|number| format!("added-{number}"))
                .find(|id| state.find(&format!("{}[{id}]", site.id)).is_none());
            value["id"] = free.into();
        }
        for (key, own) in [("role", &adder.terms().role), ("repo", &adder.terms().repo)] {
            if value[key].is_null() && own.is_some() {
                value[key] = own.clone().into();
            }
        }
        let task = Task::read(&value, 1)?;
        let roles: Vec<&str> =
            site.step.keys.offered_roles().into_iter().chain(adder.terms().role.as_deref()).collect();
        task.check_role(&roles)?;
        task.repo.iter().try_for_each(|repo| self.check_repo(repo))?;
        let may_edit = adder.terms().scope().is_some();
        ensure!(
            may_edit || task.edit.as_ref().is_none_or(Vec::is_empty),
            "you cannot edit, so neither can a task that you add; leave out `edit`"
        );

        let siblings = || state[group].children.iter().map(|&child| state[child].id());
        let mut needs = Vec::new();
        for need in task.needs.iter().map(|need| full_id(state, member, need)) {
            ensure!(
                siblings().any(|sibling| sibling == need) || need == adder.id(),
                Problem::unknown("task", &need, siblings())
            );
            needs.push(need);
        }
        let item = Item { id: task.id.clone(), value, added: Some(Added { by: adder.id().into(), may_edit }) };
        let mut spec = self.spec(&site.instance(task, item), needs);
        ensure!(state.find(&spec.id).is_none(), "there is a task `{}` already; give another `id`", spec.id);
        let overlaps =
            spec.terms.scope().zip(adder.terms().scope()).is_some_and(|(ours, theirs)| ours.may_overlap(theirs));
        if overlaps && spec.terms.repo == adder.terms().repo && !spec.needs.iter().any(|need| need == adder.id()) {
            spec.needs.push(adder.id().into());
        }
        Ok((spec.id.clone(), Some(Event::Added { step: state[group].id().into(), task: Box::new(spec) })))
    }
}
