/// What the reader of a job's output wants next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    More,
    /// The job has delivered. It is stopped unless it exits soon.
    Finished,
    Stop,
}
