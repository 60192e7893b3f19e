use jiff::Timestamp;

#[derive(Clone, Copy, Debug)]
pub struct Situation {
    pub now: Timestamp,
    /// Whether a person can be asked.
    pub attended: bool,
}
