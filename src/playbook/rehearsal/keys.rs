//! The tables of a rehearsal.

use crate::config::Format;
use crate::document::{List, Named, table};
use crate::model::{Count, RepoPath, ScriptedReply, Span};
use serde_json::Value as Json;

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
