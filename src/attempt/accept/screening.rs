//! The rule that a writer's work holds no secret, stray file or big binary.

use super::verdicts::Verdicts;
use crate::attempt::{Attempt, StepChanges, Workspace};
use crate::model::{DecidedBy, Ruling, Verdict, net};
use crate::secrets::Secrets;
use crate::text::some_of;
use crate::workspace::worktree::add_copied_secrets;
use crate::workspace::{Finding, Screening, blocking};
use anyhow::Result;

const RULE: &str = "its work holds no secret, stray file or big binary";

/// Screens all of the step's work, and says whether it has added a miss.
///
/// Only a run on a branch commits. In the checkout, the task may well be to write such a file, and
/// the user decides what to commit. So there a finding is a warning.
pub async fn screen(
    attempt: &Attempt<'_>,
    workspace: &Workspace,
    changes: &StepChanges<'_>,
    verdicts: &mut Verdicts,
) -> Result<bool> {
    let is_on_branch = attempt.request.is_on_branch;
    // A warning would outlive work that is about to be sent back.
    if !is_on_branch && !verdicts.may_be_kept() {
        return Ok(false);
    }
    let findings = findings(attempt, workspace, changes).await?;
    if findings.is_empty() {
        return Ok(false);
    }
    let found = some_of(findings.iter().map(Finding::to_string));
    if !is_on_branch {
        let step = attempt.step();
        attempt.warn(format!(
            "look before you commit the work of {step}: {found}"
        ))?;
        return Ok(false);
    }
    let evidence = format!("{found}. That must not be committed, so take it out");
    let mut flagged: Vec<String> = findings.into_iter().map(|finding| finding.path).collect();
    flagged.dedup();
    verdicts.0.push(Verdict {
        flagged,
        ..Verdict::new(RULE, DecidedBy::Rule, Ruling::Failed, evidence)
    });
    Ok(true)
}

async fn findings(
    attempt: &Attempt<'_>,
    workspace: &Workspace,
    changes: &StepChanges<'_>,
) -> Result<Vec<Finding>> {
    let request = attempt.request;
    let tracked = workspace.tracked.as_ref();
    let Some(tracked) = tracked.filter(|_| request.workspace.is_writer()) else {
        return Ok(Vec::new());
    };
    let mut deltas = changes.deltas();
    deltas.retain(|delta| delta.repo == *attempt.repo());
    let changes = net(deltas.iter().flat_map(|delta| &delta.changes));
    if changes.is_empty() {
        return Ok(Vec::new());
    }
    let mut screening = Screening {
        changes,
        secrets: Secrets::of_environment(),
        allowed: request.worktree.allow.clone(),
        kept: request.history.kept_flagged.clone(),
    };
    for (name, value) in workspace
        .runner
        .env
        .iter()
        .chain(attempt.host.providers.variables())
    {
        screening.secrets.add_variable(name, value);
    }
    let tree = tracked.tree.clone();
    let root = attempt.checkout_root().to_owned();
    let copy = request.worktree.copy.clone();
    blocking(move || {
        add_copied_secrets(&mut screening.secrets, &root, &copy);
        screening.in_tree(&tree)
    })
    .await
}
