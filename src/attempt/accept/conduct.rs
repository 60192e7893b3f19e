//! The rules that hold for every step, whatever its criteria.

use super::verdicts::Verdicts;
use crate::model::Measure;
use crate::text::some_of;

pub fn check(measures: &[Measure], is_writer: bool, verdicts: &mut Verdicts) {
    for measure in measures {
        if is_writer && !measure.strayed.is_empty() {
            let fate = match measure.strayed_patch {
                Some(_) => "taken out again",
                None => "still in the tree",
            };
            let evidence = format!("out of scope, and {fate}: {}", some_of(&measure.strayed));
            verdicts.add_miss(
                "it changes only its own files",
                evidence,
                measure.strayed_patch.clone(),
            );
        }
        if let Some(mut meddled) = measure.meddled.clone() {
            if let Some(patch) = &measure.hidden_patch {
                meddled += &format!(", so work is missing from the tree, and is kept in {patch}");
            }
            verdicts.add_miss(
                "it does not commit, stage, stash or switch branch",
                meddled,
                measure.hidden_patch.clone(),
            );
        }
        if is_writer && !measure.unsupported.is_empty() {
            let evidence = format!("flow cannot carry {}", some_of(&measure.unsupported));
            verdicts.add_miss("its files have names in UTF-8", evidence, None);
        }
    }
}
