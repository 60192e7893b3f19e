//! A row for each step that the run takes: the live panel, and `flow status`.

use crate::engine::{State, Step};
use crate::model::StepStatus;
use crate::text::some_of;
use crate::view::table::align;
use crate::view::words::{self, line};
use console::Style;
use jiff::Timestamp;
use std::collections::{HashMap, HashSet};

pub struct Panel<'a> {
    pub state: &'a State,
    pub activities: &'a HashMap<Step, String>,
    pub width: Option<usize>,
    pub height: usize,
    /// The base style, which says whether the colours are for standard output or standard error.
    pub style: Style,
}

impl Panel<'_> {
    pub fn render(&self) -> String {
        let now = Timestamp::now();
        let steps: Vec<(Step, StepStatus)> = self
            .state
            .steps()
            .into_iter()
            .filter(|&step| words::is_work(&self.state[step]))
            .map(|step| (step, self.state.step_status(step)))
            .collect();
        // If there is no room for all steps, those that need watching are shown.
        let mut ranked = steps.clone();
        let urgency = [
            StepStatus::Waiting,
            StepStatus::Running,
            StepStatus::Failed,
            StepStatus::Pending,
        ];
        ranked.sort_by_key(|(_, status)| {
            urgency
                .iter()
                .position(|urgent| urgent == status)
                .unwrap_or(urgency.len())
        });
        let shown: HashSet<Step> = ranked
            .iter()
            .take(self.height.saturating_sub(1))
            .map(|&(step, _)| step)
            .collect();
        let rows: Vec<_> = steps
            .iter()
            .filter(|(step, _)| shown.contains(step))
            .map(|&(step, status)| self.row(step, status, now))
            .collect();
        align(&rows, self.width)
            + &align(
                &[vec![self.footer(steps.len() - rows.len(), now)]],
                self.width,
            )
    }

    fn row(&self, step: Step, status: StepStatus, now: Timestamp) -> Vec<String> {
        let (state, node) = (self.state, &self.state[step]);
        let (sign, colour) = words::sign(status);
        let colour = if self.style == Style::new() {
            colour
        } else {
            colour.for_stderr()
        };
        let dim = |text: String| {
            if text.is_empty() {
                text
            } else {
                self.style.clone().dim().apply_to(text).to_string()
            }
        };
        let owned = node
            .terms()
            .scope()
            .and_then(|scope| scope.editable())
            .filter(|_| node.spec.item.is_some());
        let activity = self
            .activities
            .get(&step)
            .cloned()
            .or_else(|| words::note(state, step, now));
        let attempt = (node.history.attempts.len() > 1)
            .then(|| format!("attempt {}", node.history.attempts.len()));
        let activity = activity.or_else(|| node.terms().description.clone());
        let note = words::join([attempt, activity], ": ");
        let (cell, note_length) = if self.width.is_some_and(|width| width < 120) {
            (24, 120)
        } else {
            (48, 400)
        };
        // In a narrow pane, as beside a team's tmux panes, the room goes to the activity.
        let if_room = |text: String| {
            if self.width.is_some_and(|width| width < 70) {
                String::new()
            } else {
                dim(text)
            }
        };
        vec![
            format!("{} {}", colour.apply_to(sign), line(node.id(), cell + 4)),
            if_room(line(&words::who(node), cell)),
            if_room(line(&some_of(owned.unwrap_or_default()), cell - 6)),
            words::elapsed(node, state.clock.at_work_until(now))
                .map(words::duration)
                .unwrap_or_default(),
            words::step_cost(state, node.history.spending.cost),
            line(&note, note_length),
        ]
    }

    fn footer(&self, hidden: usize, now: Timestamp) -> String {
        let mut parts = words::totals(self.state, now);
        parts.extend((hidden > 0).then(|| format!("{hidden} not shown")));
        self.style
            .clone()
            .dim()
            .apply_to(parts.join(" · "))
            .to_string()
    }
}
