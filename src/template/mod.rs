//! Renders prompts, commands and expressions. Knows nothing of the order of steps.
//!
//! [`scan`] finds what a text uses without rendering it, which is how a playbook is checked.
//! [`Templates`] renders a text, and a [`Renderer`] does so for the settings of one step.

mod ast;
mod brief;
mod built_ins;
mod context;
mod environment;
mod error;
mod extent;
mod form;
mod label;
mod output;
mod quoting;
mod renderer;
mod scan;
mod scanner;
mod shell_reader;
mod shell_script;
mod size_checks;
mod syntax;
mod templates;
mod weigh;
mod weight;

pub use brief::{
    BRIEF, Circumstances, FLOW_TEMPLATES, JUDGE, JudgeBrief, PICK, PickBrief, need_json,
    render_brief, render_judge_brief, render_pick_brief,
};
pub use context::{context_value, extended, value};
pub use form::Form;
pub use label::{check_label, criterion_label, judge_label};
pub use renderer::Renderer;
pub use scan::{Scan, Use};
pub use scanner::scan;
pub use syntax::is_template;
pub use templates::Templates;
