use super::Plan;
use crate::template::Templates;
use std::rc::Rc;

/// A plan with the templates of it and of the plans inside it.
pub struct Loaded {
    pub plan: Rc<Plan>,
    pub templates: Templates,
    pub warnings: Vec<String>,
}
