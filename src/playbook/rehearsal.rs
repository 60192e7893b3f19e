//! `rehearsals/NAME.toml`: a run of a playbook with scripted agents.

use super::Library;
use super::library::{is_toml, stem};
use crate::config::Format;
use crate::document::{self, Diagnostics, List, Named, Read, table};
use crate::model::{Count, RepoPath, Scalar, ScriptedReplies, ScriptedReply, Source};
use anyhow::{Context, Result, ensure};
use serde_json::Value as Json;
use std::path::{Path, PathBuf};
use std::rc::Rc;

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

pub struct Rehearsal {
    pub source: Rc<Source>,
    pub keys: RehearsalKeys,
}

impl Rehearsal {
    /// `NAME.toml` first, then each `NAME.VARIANT.toml`.
    pub fn files(library: &Library, playbook: &Source) -> Vec<PathBuf> {
        let name = stem(&playbook.path);
        let mut files = library.files_in(&playbook.path.with_file_name("rehearsals"));
        files.retain(|path| {
            is_toml(path)
                && (stem(path) == name
                    || stem(path)
                        .strip_prefix(&name)
                        .is_some_and(|rest| rest.starts_with('.')))
        });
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
        let file =
            document::parse(&source, diagnostics).filter(|file| Format::allows(file, diagnostics));
        let Some(keys) = file.and_then(|file| RehearsalKeys::read(&file, diagnostics)) else {
            return Ok(None);
        };
        let replies = keys
            .replies
            .entries()
            .chain(keys.judges.entries())
            .flat_map(|(_, replies)| &replies.0);
        let tables = replies
            .map(|reply| &reply.write)
            .chain(keys.repos.entries().map(|(_, repo)| &repo.files))
            .chain([&keys.files]);
        let samples = keys
            .repos
            .entries()
            .map(|(_, repo)| &repo.sample)
            .chain([&keys.sample])
            .filter_map(|sample| sample.located());
        let paths =
            tables.flat_map(|table| table.entries().map(|(path, content)| (path, &content.span)));
        let repos = keys.repos.entries().map(|(name, repo)| (name, &repo.span));
        for (path, span) in paths
            .chain(repos)
            .chain(samples.map(|sample| (&sample.value, &sample.span)))
        {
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

    /// Gives a copy of it in `folder` the sample folders that it needs, unless they are there.
    pub fn copy_samples(&self, library: &Library, folder: &Path) -> Result<()> {
        for repo in self
            .keys
            .repos
            .entries()
            .map(|(_, repo)| repo.value.clone())
            .chain([self.project()])
        {
            if let Some(copy) = repo
                .sample
                .get()
                .map(|name| folder.join(name))
                .filter(|copy| !copy.exists())
            {
                self.lay_out(
                    &SampleKeys {
                        sample: repo.sample,
                        ..SampleKeys::default()
                    },
                    library,
                    &copy,
                )?;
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
        sample.files.entries().try_for_each(|(path, content)| {
            Ok(std::fs::write(place(path.as_ref())?, &content.value)?)
        })
    }

    pub fn replies(&self) -> ScriptedReplies {
        let paths = |patterns: &document::Key<List<RepoPath>>| {
            patterns
                .items()
                .iter()
                .map(|path| path.0.clone())
                .collect::<Vec<_>>()
        };
        let line = |reply: &crate::model::Located<ReplyKeys>| {
            let written = reply
                .write
                .entries()
                .map(|(path, content)| (path.clone(), Some(content.value.clone())));
            let edits = paths(&reply.delete)
                .into_iter()
                .map(|path| (path, None))
                .chain(written)
                .collect();
            ScriptedReply {
                answer: reply.answer.get().cloned().unwrap_or_default(),
                edits,
                executable: paths(&reply.executable),
            }
        };
        let speakers = [(&self.keys.replies, false), (&self.keys.judges, true)].into_iter();
        let lines = speakers.flat_map(|(table, is_judge)| {
            table.entries().map(move |(step, replies)| {
                (
                    (step.clone(), is_judge),
                    replies.0.iter().map(line).collect(),
                )
            })
        });
        lines.collect()
    }
}
