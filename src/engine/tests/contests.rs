//! Those who pick a contest's winner.

use super::world::World;
use crate::engine::Step;
use crate::model::{Event, Pick, Question, Terms, choice};

impl World {
    pub(super) fn prepare_pick(&mut self, contest: Step) {
        let node = &self.state[contest];
        let step = self.id(contest);
        let event = match node.spec.pick.filter(|_| node.detail().unpicked.is_none()) {
            Some(Pick::Smallest) => return self.pick(contest),
            Some(Pick::Judge) => {
                let terms = Box::new(Terms {
                    provider: Some("one".into()),
                    retries: 1,
                    ..node.terms().clone()
                });
                Event::Prepared { step, terms }
            }
            _ => {
                let finalists = self.state.finalists(contest).into_iter();
                let ids = finalists.map(|finalist| self.state[finalist].item_id());
                let question = Question {
                    choices: ids.chain([choice::STOP]).map(Into::into).collect(),
                    ..Question::default()
                };
                Event::Asked { step, question }
            }
        };
        self.record(event);
    }

    pub(super) fn pick(&mut self, contest: Step) {
        let winner = self.rng.choice(self.state.finalists(contest));
        self.record(Event::Picked {
            step: self.id(contest),
            winner: self.id(winner.expect("some entrant can win")),
            reason: String::new(),
        });
    }
}
