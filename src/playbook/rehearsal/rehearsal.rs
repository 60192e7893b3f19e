use super::keys::{RehearsalKeys, SampleKeys};
use crate::config::Format;
use crate::document::{Diagnostics, Read};
use crate::model::{RepoPath, Scalar, ScriptedReplies, Source};
use crate::playbook::{Library, is_toml, stem};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub struct Rehearsal {
    pub source: Rc<Source>,
    pub keys: RehearsalKeys,
}

impl Rehearsal {
    /// A playbook's rehearsals: `NAME.toml` first, then each `NAME.VARIANT.toml`.
    pub fn files(library: &Library, playbook: &Source) -> Vec<PathBuf> {
        let name = stem(&playbook.path);
        let variant = format!("{name}.");
        let is_its_own = |stem: String| stem == name || stem.starts_with(&variant);
        let mut files = library.files_in(&playbook.path.with_file_name("rehearsals"));
        files.retain(|path| is_toml(path) && is_its_own(stem(path)));
        files.sort_by_key(|path| stem(path));
        files
    }

    pub fn load(library: &Library, path: &Path) -> Result<Self> {
        let mut diagnostics = Diagnostics::default();
        let rehearsal = Self::check(library, path, &mut diagnostics)?;
        diagnostics.into_result(rehearsal)
    }

    pub fn check(
        library: &Library,
        path: &Path,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<Self>> {
        let source = library
            .read(path)?
            .with_context(|| format!("cannot read {}", path.display()))?;
        let file = Format::parse(&source, diagnostics);
        let Some(keys) = file.and_then(|file| RehearsalKeys::read(&file, diagnostics)) else {
            return Ok(None);
        };
        for (path, span) in keys.paths() {
            if let Err(problem) = RepoPath::from_json(&path.as_str().into()) {
                diagnostics.error(span, problem);
            }
        }
        Ok(Some(Self { source, keys }))
    }

    /// The sample project.
    pub fn project(&self) -> SampleKeys {
        let RehearsalKeys {
            sample,
            files,
            checks,
            ..
        } = self.keys.clone();
        SampleKeys {
            sample,
            files,
            checks,
            has_unknown_key: false,
        }
    }

    /// Copies the rehearsal's sample folders into `folder`, unless they are already there.
    pub fn copy_samples(&self, library: &Library, folder: &Path) -> Result<()> {
        let of_repos = self.keys.repos.entries().map(|(_, repo)| &repo.sample);
        for sample in of_repos.chain([&self.keys.sample]) {
            let Some(name) = sample.get() else {
                continue;
            };
            let copy = folder.join(name);
            if !copy.exists() {
                crate::disk::refuse_links(folder, &copy)?;
                let folder_alone = SampleKeys {
                    sample: sample.clone(),
                    ..SampleKeys::default()
                };
                self.lay_out(&folder_alone, library, &copy)?;
            }
        }
        Ok(())
    }

    /// Writes a sample's files to `dir`.
    pub fn lay_out(&self, sample: &SampleKeys, library: &Library, dir: &Path) -> Result<()> {
        let place = |path: &Path| {
            let path = dir.join(path);
            std::fs::create_dir_all(path.parent().unwrap_or(dir)).map(|()| path)
        };
        std::fs::create_dir_all(dir)?;
        if let Some(name) = sample.sample.located() {
            let folder = self.source.path.with_file_name(&name.value);
            let files = library.files_below(&folder);
            ensure!(
                !files.is_empty(),
                "{}: there is no folder `{}` with files beside the rehearsal",
                name.span.place(),
                name.value
            );
            for file in files {
                library.copy(&file, &place(file.strip_prefix(&folder)?)?)?;
            }
        }
        for (path, content) in sample.files.entries() {
            std::fs::write(place(path.as_ref())?, &content.value)?;
        }
        Ok(())
    }

    pub fn replies(&self) -> ScriptedReplies {
        let mut scripted = ScriptedReplies::default();
        for (table, is_judge) in [(&self.keys.replies, false), (&self.keys.judges, true)] {
            for (step, replies) in table.entries() {
                let replies = replies.0.iter().map(|reply| reply.scripted());
                scripted.insert((step.clone(), is_judge), replies.collect());
            }
        }
        scripted
    }
}
