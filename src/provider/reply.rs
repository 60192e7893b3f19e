use super::Fault;
use crate::model::{Session, Usage};

#[derive(Clone, Debug)]
pub struct Reply {
    pub answer: Result<String, Fault>,
    pub usage: Usage,
    pub session: Option<Session>,
}
