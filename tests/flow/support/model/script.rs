use super::Request;
use crate::support::wait;
use serde_json::Value;
use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

/// What the model does with one request.
#[derive(Clone)]
pub struct Move {
    /// The parts of one reply.
    actions: Vec<Action>,
    hold: Option<Hold>,
    /// Gives the real move, from the brief.
    choose: Option<Arc<Choice>>,
}

type Choice = dyn Fn(&str) -> Move + Send + Sync;

#[derive(Clone)]
pub(super) enum Action {
    Say(String),
    Call { tool: String, input: Value },
    Fail { status: u16, message: String },
}

/// Keeps replies back until the test lets them go.
#[derive(Clone, Default)]
pub struct Hold(Arc<OnceLock<()>>);

pub(super) struct Rule {
    fits: Box<dyn Fn(&Request) -> bool + Send>,
    moves: VecDeque<Move>,
}

impl Move {
    pub fn say(text: &str) -> Self {
        Self {
            actions: vec![Action::Say(text.into())],
            hold: None,
            choose: None,
        }
    }

    pub fn call(tool: &str, input: Value) -> Self {
        Self {
            actions: vec![Action::Call {
                tool: tool.into(),
                input,
            }],
            hold: None,
            choose: None,
        }
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self {
            actions: vec![Action::Fail {
                status,
                message: message.into(),
            }],
            hold: None,
            choose: None,
        }
    }

    /// One reply that makes all these calls.
    pub fn together(calls: impl IntoIterator<Item = Self>) -> Self {
        Self {
            actions: calls.into_iter().flat_map(|call| call.actions).collect(),
            ..Self::say("")
        }
    }

    pub fn by_brief(choose: impl Fn(&str) -> Self + Send + Sync + 'static) -> Self {
        Self {
            choose: Some(Arc::new(choose)),
            ..Self::say("")
        }
    }

    pub fn held(self, hold: &Hold) -> Self {
        Self {
            hold: Some(hold.clone()),
            ..self
        }
    }

    pub(super) fn when_released(self) -> Vec<Action> {
        self.hold.inspect(Hold::wait);
        self.actions
    }
}

impl Hold {
    pub fn release(&self) {
        _ = self.0.set(());
    }

    pub fn wait(&self) {
        wait::poll(|| self.0.get());
    }
}

impl Rule {
    pub fn new(
        fits: impl Fn(&Request) -> bool + Send + 'static,
        moves: impl IntoIterator<Item = Move>,
    ) -> Self {
        Self {
            fits: Box::new(fits),
            moves: moves.into_iter().collect(),
        }
    }

    pub fn play(&mut self, request: &Request) -> Option<Move> {
        if !(self.fits)(request) {
            return None;
        }
        let next = if self.moves.len() > 1 {
            self.moves.pop_front()?
        } else {
            self.moves.front()?.clone()
        };
        let chosen = next.choose.as_ref().map(|choose| choose(request.brief()));
        Some(chosen.unwrap_or(next))
    }
}
