//! The two ways in: one fails on a mistake, and the other gathers them.

use super::checker::Checker;
use super::warnings;
use crate::config::Config;
use crate::document::Diagnostics;
use crate::model::Source;
use crate::playbook::{Library, Loaded};
use anyhow::Result;
use std::rc::Rc;

pub fn load(library: &Library, config: &Config, source: &Rc<Source>) -> Result<Loaded> {
    let mut diagnostics = Diagnostics::default();
    let loaded = check(library, config, source, &mut diagnostics);
    diagnostics.into_result(loaded)
}

/// Gathers every mistake. The result may only be used if `diagnostics` has no error.
pub fn check(
    library: &Library,
    config: &Config,
    source: &Rc<Source>,
    diagnostics: &mut Diagnostics,
) -> Option<Loaded> {
    let mut checker = Checker::new(library, config, diagnostics);
    let plan = checker.plan(source, false)?;
    let templates = checker.into_templates();
    warnings::misspelt_models(&plan, config, diagnostics);
    warnings::unknown_provider(&plan, config, diagnostics);
    Some(Loaded {
        plan,
        templates,
        warnings: diagnostics.warnings(),
    })
}
