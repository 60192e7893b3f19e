//! Opens what a gate shows in the user's editor.

use crate::engine::{State, Step, editable};
use crate::run::LiveRun;
use crate::store::Run;
use crate::text::{printable, some_of};
use crate::view::{progress, tell};
use crate::workspace::blocking;
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;
use std::process::Command;

/// The paths of the files that may be edited, or `None` if there are none.
pub fn paths(run: &Run, state: &State, gate: Step) -> Option<String> {
    let answers =
        editable::offered(state, gate).filter_map(|step| state[step].round.answer.as_ref());
    let paths = some_of(answers.map(|answer| run.path(&answer.file).display().to_string()));
    (!paths.is_empty()).then(|| printable(&paths))
}

/// Opens each answer that the gate offers. An error only warns, since the gate asks again anyway.
pub async fn edit(live: &LiveRun, gate: Step, asked: u64) {
    if let Err(error) = edit_each(live, gate, asked).await {
        tell(progress::warning(&format!("{error:#}")));
    }
}

async fn edit_each(live: &LiveRun, gate: Step, asked: u64) -> Result<()> {
    let editor = ["VISUAL", "EDITOR"]
        .into_iter()
        .filter_map(|name| std::env::var(name).ok())
        .find(|editor| !editor.trim().is_empty())
        .context("neither VISUAL nor EDITOR is set; edit the file yourself, and then answer")?;
    let steps: Vec<Step> = live.read(|state| editable::offered(state, gate).collect());
    for step in steps {
        if live.read(|state| state.question(gate).is_none()) {
            break;
        }
        let draft = live.draft(step)?;
        let opened = open(editor.clone(), draft.path.clone()).await;
        if let Err(error) = opened.and_then(|()| live.save_draft(&draft, gate, asked)) {
            tell(progress::warning(&format!("{error:#}")));
            tell(printable(&format!(
                "The answer stays as it was. `edit` opens your draft again: {}\n",
                draft.path.display()
            )));
            break;
        }
    }
    Ok(())
}

/// Runs `editor` as a shell command, as git does. The run goes on meanwhile.
async fn open(editor: String, path: PathBuf) -> Result<()> {
    blocking(move || {
        let status = Command::new("/bin/sh")
            .args(["-c", &format!("{editor} \"$1\""), "sh"])
            .arg(path)
            .status()?;
        ensure!(
            status.success(),
            "the editor `{editor}` ended with {status}"
        );
        Ok(())
    })
    .await
}
