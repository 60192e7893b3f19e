//! Picks what an agent is told of all that the user has said in the run.

use crate::model::{Remark, Remarks};
use crate::resolve::Resolver;
use anyhow::Result;

/// The bytes of a brief that the remarks may take.
const ROOM: usize = 8 * 1024;
const FILE: &str = "logs/remarks.json";

/// `is_told` says whether the brief has that text in another place.
pub fn of(resolver: Resolver, is_told: impl Fn(&str) -> bool) -> Result<Remarks> {
    let all = resolver.state.remarks.all();
    let size =
        |remark: &Remark| remark.text.len() + remark.question.as_ref().map_or(0, String::len);
    let mut remarks = Remarks::default();
    let mut taken = 0;
    for remark in all.iter().rev().filter(|remark| !is_told(&remark.text)) {
        taken += size(remark);
        if taken > ROOM {
            if !resolver.is_preview {
                let text = serde_json::to_vec_pretty(all)?;
                resolver.folder().write(FILE, &text)?;
            }
            remarks.file = Some(FILE.into());
            break;
        }
        remarks.shown.insert(0, remark.clone());
    }
    Ok(remarks)
}
