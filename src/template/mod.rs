//! Renders prompts, commands and expressions. Knows nothing of the order of steps.

mod brief;
mod context;
mod extent;
mod label;
mod render;
mod renderer;
mod scan;
mod shell;
mod weigh;

pub use brief::{
    BRIEF, Circumstances, FLOW_TEMPLATES, JUDGE, JudgeBrief, need_json, render_brief,
    render_judge_brief,
};
pub use context::{context_value, extended, value};
pub use label::{check_label, criterion_label, judge_label};
pub use render::{Templates, is_template};
pub use renderer::Renderer;
pub use scan::{Form, Scan, Use, scan};
