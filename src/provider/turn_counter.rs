//! Counts turns for a program that only reports its tool calls.
//!
//! A turn is one reply of the model, however many tools it calls.

/// Further calls count as another turn, so that the limit holds even if no reply is seen to end.
pub const MAX_CALLS_IN_TURN: u32 = 20;

/// Counts the replies that have called a tool.
#[derive(Default)]
pub struct TurnCounter {
    turns: u32,
    /// How many more calls may belong to the latest turn.
    room: u32,
    are_replies_marked: bool,
}

impl TurnCounter {
    pub fn turns(&self) -> u32 {
        self.turns
    }

    pub fn begin_call(&mut self) {
        if self.room == 0 {
            self.turns = self.turns.saturating_add(1);
            self.room = MAX_CALLS_IN_TURN;
        }
        self.room -= 1;
    }

    /// A model only replies again once it has a result, so calls with none between them share a
    /// reply. Where the program marks its replies, there is no need to guess.
    pub fn end_call(&mut self) {
        if !self.are_replies_marked {
            self.room = 0;
        }
    }

    /// Notes that the program has said that the calls which follow are from a new reply.
    pub fn mark_reply(&mut self) {
        self.are_replies_marked = true;
        self.room = 0;
    }
}
