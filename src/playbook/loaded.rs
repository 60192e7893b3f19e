use super::Plan;
use crate::document::Diagnostic;
use crate::template::Templates;
use std::rc::Rc;

/// A plan, with the templates that it and its inner plans use.
pub struct Loaded {
    pub plan: Rc<Plan>,
    pub templates: Templates,
    pub warnings: Vec<Diagnostic>,
}
