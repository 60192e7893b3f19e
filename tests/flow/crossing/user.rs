//! What the user does meanwhile, none of which throws away any work of their own.

use super::World;

impl World {
    pub fn user_acts(&mut self) {
        match self.rng.u8(..12) {
            0 => self.edit_checkout(),
            1 => self.commit_to_main(),
            2 => {
                self.does("git commit --quiet --amend --message \"Amended $(git rev-parse HEAD)\"")
            }
            3 => self.rebase_branch(),
            4 => self.merge_branch(),
            5 | 6 => self.prune(),
            7 => self.rename_project(),
            8 | 9 => self.edit_tree(),
            _ => self.delete_cache(),
        }
    }

    fn does(&self, script: &str) {
        println!("{script}");
        self.sandbox.sh(script);
    }

    fn new_edit(&mut self) -> String {
        let word = self.unique("users-word-");
        self.edits.push(word.clone());
        word
    }

    fn edit_checkout(&mut self) {
        let word = self.new_edit();
        self.does(&format!("echo {word} >> notes"));
    }

    fn commit_to_main(&mut self) {
        let word = self.new_edit();
        self.does(&format!(
            "echo {word} > {word}; git add {word}; git commit --quiet --message Mine"
        ));
    }

    fn pick_branch(&mut self) -> Option<String> {
        let list = "git for-each-ref --format='%(refname:short)' refs/heads/flow";
        let branches = self.sandbox.sh(list);
        self.rng
            .choice(branches.lines().collect::<Vec<_>>())
            .map(Into::into)
    }

    fn rebase_branch(&mut self) {
        let Some(branch) = self.pick_branch() else {
            return;
        };
        self.commit_to_main();
        self.does(&format!(
            "git worktree add --quiet ../rebasing {branch}
            git -C ../rebasing rebase --quiet main
            git worktree remove ../rebasing"
        ));
    }

    fn merge_branch(&mut self) {
        if let Some(branch) = self.pick_branch() {
            self.does(&format!(
                "git merge --quiet --no-edit {branch}; git branch --quiet -d {branch}"
            ));
        }
    }

    pub fn prune(&mut self) {
        self.does("git reflog expire --expire=now --all; git gc --quiet --prune=now");
    }

    fn rename_project(&mut self) {
        let name = self.unique("project ");
        println!("rename the project to {name}");
        self.sandbox.rename_project(&name);
        for run in &mut self.runs {
            run.was_moved = true;
        }
    }

    fn delete_cache(&mut self) {
        // This fails when flow writes in the cache at the same instant, and the user tries again.
        self.does("until rm -rf ../home/.cache; do :; done");
    }

    /// Only a run that has stopped shows its tree for editing.
    fn edit_tree(&mut self) {
        let Some(run) = self.pick_run(|_| true) else {
            return;
        };
        let status = self.status(run);
        let tree = status["branch"]["repos"][0]["tree"].as_str();
        if let Some(tree) = tree.filter(|_| status["status"] != "running") {
            let word = self.new_edit();
            let name = &self.runs[run].name;
            self.does(&format!("echo {word} > '{tree}/edit-of-{name}-{word}'"));
        }
    }

    /// An edit counts as kept in the checkout, on a branch, in the tree of a run, or in a run's patch.
    /// A worktree that no run owns does not count, since the next run overwrites it.
    pub fn assert_no_edit_is_lost(&self) {
        let kept = self.sandbox.sh(r#"git log --branches --patch --format=
            cat notes 2>&- || true
            find .flow/runs -name '*.patch' -exec cat {} +
            for owner in ../home/.local/state/flow/trees/*/*/.owner; do
                cat "${owner%.owner}"*/edit-of-* 2>&- || true
            done"#);
        let lines = kept.lines().map(|line| line.trim_start_matches('+'));
        let lines: Vec<&str> = lines.collect();
        for word in &self.edits {
            assert!(lines.contains(&word.as_str()), "{word} is lost");
        }
    }
}
