//! Picks what an agent is told of all that the user has said in the run.

use crate::model::{Remark, Remarks};
use crate::resolve::Resolver;
use anyhow::Result;
use std::collections::HashSet;

/// The bytes of a brief that the remarks may take.
const ROOM: usize = 8 * 1024;
const FILE: &str = "logs/remarks.json";

/// The brief has the texts `told` in other places. Each stands for the latest remark with that text.
pub fn of(resolver: Resolver, mut told: HashSet<&str>) -> Result<Remarks> {
    let all = resolver.state.remarks.all();
    let size =
        |remark: &Remark| remark.text.len() + remark.question.as_ref().map_or(0, String::len);
    let mut remarks = Remarks::default();
    let mut taken = 0;
    for remark in all
        .iter()
        .rev()
        .filter(|remark| !told.remove(&*remark.text))
    {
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
