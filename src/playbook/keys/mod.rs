//! Every key of the language, a file for each table. The comments on the keys are what editors
//! show.

mod criterion_keys;
mod input_keys;
mod pick_keys;
mod playbook_keys;
mod role_keys;
mod step_keys;
mod templates;
mod values;

pub use criterion_keys::CriterionKeys;
pub use input_keys::InputKeys;
pub use pick_keys::PickJudge;
pub use playbook_keys::PlaybookKeys;
pub use role_keys::RoleKeys;
pub use step_keys::{StepKeys, ValidOn};
pub use templates::{HoldsTemplates, KeyTemplate, rendered};
