use crate::cli::exit::{FAILED, SUCCESS};
use crate::config::Project;
use crate::disk;
use crate::model::CHAT_SKILL;
use crate::text::printable;
use crate::view;
use anyhow::{Context, Result, ensure};
use sha1::{Digest, Sha1};
use std::io::ErrorKind;
use std::path::Path;

const SKILL: &str = include_str!("SKILL.md");
/// Claude Code reads the first, and the other agent programs read the second.
const FOLDERS: [&str; 2] = [".claude/skills", ".agents/skills"];
const SEAL_START: &str = "\n<!-- `flow skill` updates this file until you edit it. ";

#[derive(clap::Args)]
pub struct Args {
    /// Install it in your home folder, for every project
    #[arg(long)]
    user: bool,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let root = if args.user {
        std::env::home_dir().context("there is no home folder; set HOME")?
    } else {
        project.root.clone()
    };
    let files = FOLDERS.map(|folder| root.join(folder).join(CHAT_SKILL).join("SKILL.md"));
    if !args.user {
        files.iter().try_for_each(|file| keep_inside(&root, file))?;
    }
    let text = sealed(SKILL);
    let mut status = SUCCESS;
    for file in &files {
        let shown = printable(&project.shown(file));
        let found = match disk::read_plain(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            found => Some(found.with_context(|| format!("cannot read {shown}"))?),
        };
        match found.map(|found| found.replace("\r\n", "\n")) {
            Some(found) if found == text => view::print(format!("{shown} is up to date.\n")),
            Some(found) if !is_unedited(&found) => {
                view::tell(format!(
                    "{shown} has your own text, so it is kept. To replace it, remove it and run this again.\n"
                ));
                status = FAILED;
            }
            _ => {
                disk::make_folder(file.parent().unwrap_or(&root))?;
                disk::write(file, &text)?;
                view::print(format!("Wrote {shown}.\n"));
            }
        }
    }
    if status == SUCCESS {
        view::tell("In a new chat, type `/flow TASK`. In Codex it is `$flow TASK`.\n");
    }
    Ok(status)
}

/// Many repos link one folder of skills to the other, so only a link that leaves the repo is refused.
fn keep_inside(root: &Path, file: &Path) -> Result<()> {
    let nearest = file.ancestors().find(|it| it.symlink_metadata().is_ok());
    let nearest = nearest.unwrap_or(root);
    let root = root.canonicalize()?;
    ensure!(
        nearest.canonicalize().is_ok_and(|it| it.starts_with(root)),
        "{} leads to no place in the project; remove the link, or use `flow skill --user`",
        nearest.display()
    );
    Ok(())
}

/// Ends the text with its own hash, so that any version of flow can tell whether it was edited.
fn sealed(text: &str) -> String {
    let hash = Sha1::digest(text);
    let hash = u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]);
    format!("{text}{SEAL_START}{hash:08x} -->\n")
}

fn is_unedited(file: &str) -> bool {
    file.rsplit_once(SEAL_START)
        .is_some_and(|(text, _)| sealed(text) == file)
}
