//! Renders prompts, commands and expressions. This module knows nothing of the order of steps.
//!
//! [`scan`] finds what a text uses without rendering it, which is how a playbook is checked.
//! [`Templates`] renders a text, and a [`Renderer`] does so for the settings of one step.

mod brief;
mod context;
mod environment;
mod label;
mod output;
mod parse_limits;
mod renderer;
mod scan;
mod shell_reader;
mod shell_script;
mod size_checks;
mod syntax;
mod templates;
mod weight;

pub use brief::{
    AttemptFacts, BRIEF, FLOW_TEMPLATES, JUDGE, JudgeBrief, PICK, PickBrief, need_json,
    remarks_json, render_brief, render_judge_brief, render_pick_brief,
};
pub use context::{context_value, extended, value};
pub use label::{check_label, criterion_label, judge_label};
pub use renderer::Renderer;
pub use scan::{Scan, Use, scan};
pub use syntax::{Form, is_template};
pub use templates::Templates;
