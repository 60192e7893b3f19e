//! What the run has shown of its tests, and what it has done to them.

use crate::engine::{State, Step, run_edited_tests, run_proof_to_tell};
use crate::model::{Proof, proof_lines};
use crate::secrets::Secrets;

/// Returns a paragraph of Markdown, if there is anything to tell. `viewer` is the gate that shows it.
pub fn paragraph(state: &State, viewer: Option<Step>) -> Option<String> {
    let proof = run_proof_to_tell(state, viewer);
    let edited = run_edited_tests(state, viewer);
    (proof.is_some() || !edited.is_empty()).then(|| words(proof.as_ref(), &edited))
}

pub(super) fn words(proof: Option<&Proof>, edited_files: &[String]) -> String {
    let secrets = Secrets::of_environment();
    proof_lines(proof, edited_files, &|text| secrets.mask(text)).join("\n")
}
