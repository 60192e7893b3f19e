use super::size_checks::SizeChecks;
use crate::model::Problem;
use std::ops::Range;

/// What a template uses and includes, and what is wrong with it.
#[derive(Debug, Default)]
pub struct Scan {
    pub uses: Vec<Use>,
    pub includes: Vec<Include>,
    /// Names given a value at the top level, which an extending or extended template sees too.
    pub assigned: Vec<String>,
    pub problems: Vec<(Range<usize>, Problem)>,
    pub(super) size_checks: SizeChecks,
}

/// A variable with the attributes that follow it, such as `steps.plan.text`.
#[derive(Clone, Debug)]
pub struct Use {
    pub path: Vec<(String, Range<usize>)>,
    /// Where the `safe` filter turns it into shell code.
    pub spliced: Option<Range<usize>>,
    /// Whether `default` or `is defined` allows for its absence.
    pub guarded: bool,
}

#[derive(Debug)]
pub struct Include {
    pub name: String,
    pub range: Range<usize>,
    pub optional: bool,
    /// The loop variables and the like that the included file sees.
    pub locals: Vec<String>,
}
