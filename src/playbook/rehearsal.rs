//! `rehearsals/NAME.toml`: a run of a playbook with scripted agents.

use crate::config::Format;
use crate::document::{Diagnostics, List, Named, Read, table};
use crate::model::{Count, RepoPath, Scalar, ScriptedReplies, ScriptedReply, Source, Span};
use crate::playbook::{Library, is_toml, stem};
use anyhow::{Context, Result, ensure};
use serde_json::Value as Json;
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

table! {
    RehearsalKeys {
        /// The version of this file's format.
        format: Format,
        /// The run's task.
        task: String,
        /// The run's inputs.
        inputs: Named<Json>,
        /// The team, in place of the playbook's.
        agents: List<String>,
        /// A folder beside this file that holds the sample project.
        sample: String,
        /// Further files of the sample project, by path.
        files: Named<String>,
        /// The sample project's checks.
        checks: List<String>,
        /// Sample repos beside the project, by name.
        repos: Named<SampleKeys>,
        /// `GATE=CHOICE[:NOTE]`, each used once, in order.
        answers: List<String>,
        /// What each step's agent or command does, attempt by attempt. The last one repeats.
        replies: Named<List<ReplyKeys>>,
        /// The same for each step's judges.
        judges: Named<List<ReplyKeys>>,
        /// How the run must end.
        expect: ExpectKeys,
    }
}

impl RehearsalKeys {
    /// Every path that the rehearsal names, with its span.
    pub fn paths(&self) -> Vec<(&String, &Span)> {
        let repos = || self.repos.entries().map(|(_, repo)| repo);
        let mut tables = Vec::new();
        for (_, replies) in self.replies.entries().chain(self.judges.entries()) {
            tables.extend(replies.0.iter().map(|reply| &reply.write));
        }
        tables.extend(repos().map(|repo| &repo.files));
        tables.push(&self.files);

        let mut paths = Vec::new();
        for table in tables {
            paths.extend(table.entries().map(|(path, content)| (path, &content.span)));
        }
        paths.extend(self.repos.entries().map(|(name, repo)| (name, &repo.span)));
        for sample in repos().map(|repo| &repo.sample).chain([&self.sample]) {
            paths.extend(sample.located().map(|name| (&name.value, &name.span)));
        }
        paths
    }
}

table! {
    SampleKeys {
        /// A folder beside this file that holds the repo.
        sample: String,
        /// Further files, by path.
        files: Named<String>,
        /// The repo's checks.
        checks: List<String>,
    }
}

table! {
    ReplyKeys {
        /// The agent's answer, or the command's output.
        answer: String,
        /// The files that it writes, by path.
        write: Named<String>,
        /// The files that it makes executable.
        executable: List<RepoPath>,
        /// The files that it deletes.
        delete: List<RepoPath>,
    }
}

impl ReplyKeys {
    pub fn scripted(&self) -> ScriptedReply {
        let deleted = self
            .delete
            .items()
            .iter()
            .map(|path| (path.0.clone(), None));
        let written = self
            .write
            .entries()
            .map(|(path, content)| (path.clone(), Some(content.value.clone())));
        let executable = self.executable.items().iter().map(|path| path.0.clone());
        ScriptedReply {
            answer: self.answer.get().cloned().unwrap_or_default(),
            edits: deleted.chain(written).collect(),
            executable: executable.collect(),
        }
    }
}

table! {
    ExpectKeys {
        /// The run's status. Default: `succeeded`.
        status: String,
        /// Statuses, by step.
        steps: Named<String>,
        /// Numbers of attempts, by step.
        attempts: Named<Count<0>>,
        /// Every path that the run changes.
        changed: List<String>,
        /// Texts that the report holds.
        report: List<String>,
    }
}
