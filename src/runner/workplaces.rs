//! Finds each attempt the tree that it works in.

use super::attempt::Occasion;
use super::command::shell_job;
use super::{Runner, blocking};
use crate::engine::{Event, Kind, Place, Step};
use crate::process::{Exit, tree::unsupervised_mark};
use crate::project::dependency_folders;
use crate::store::Lock;
use crate::workspace::{Footing, Furnishing, Snapshot, Tree, Vault, Worktree};
use anyhow::{Result, ensure};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use tokio::sync::OnceCell;

#[derive(Default)]
pub struct Workplaces {
    repos: RefCell<HashMap<Option<String>, Rc<OnceCell<Tree>>>>,
    /// The workspaces of `playbook` steps that are one writer.
    pub groups: RefCell<HashMap<Step, Rc<OnceCell<Rc<Lease>>>>>,
    /// Worktrees that nobody is using, and who did last.
    spare: RefCell<Vec<(Step, Option<String>, Worktree)>>,
    made: Cell<usize>,
    /// Of the other repos in which a writer has worked.
    locks: RefCell<HashMap<String, Lock>>,
}

/// A tree, for as long as one step's changes in it are measured.
pub struct Lease {
    pub tree: Tree,
    pub footing: Footing,
    /// The length of the run's ledger when it began.
    pub ledger: usize,
    /// Ignored paths that a worktree has not got.
    pub lacks: Vec<String>,
    /// Paths at which the step's earlier work gave way to someone else's.
    pub lost: Vec<String>,
    /// When the step stopped, if that was a while before it is measured. Later changes are someone else's.
    pub ended: Option<jiff::Timestamp>,
    worktree: Option<(Option<String>, Worktree)>,
}

impl Workplaces {
    pub fn give_back(&self, step: Step, lease: Rc<Lease>) {
        self.groups.borrow_mut().remove(&step);
        if let Some((repo, worktree)) = Rc::into_inner(lease).and_then(|lease| lease.worktree) {
            self.spare.borrow_mut().push((step, repo, worktree));
        }
    }

    /// A step gets its last worktree again if it can, since its conversation knows the paths.
    fn take(&self, step: Step, repo: &Option<String>) -> Option<Worktree> {
        let mut spare = self.spare.borrow_mut();
        let own = spare.iter().position(|(last, of, _)| *last == step && of == repo);
        own.or_else(|| spare.iter().position(|(_, of, _)| of == repo)).map(|position| spare.remove(position).2)
    }
}

impl Runner {
    pub(super) async fn repo_tree(&self, repo: Option<String>) -> Result<Tree> {
        let run = &self.stage.run;
        let root = self.scene(|scene| scene.facts(repo.as_deref()).root.clone());
        let number =
            repo.as_ref().and_then(|name| self.state().header.repos.get_index_of(name)).map_or(0, |index| index + 1);
        let (git_dir, blobs, mark) =
            (run.path(&format!("snapshots/{number}")), run.blobs(), unsupervised_mark(&run.owner()));
        let cell = self.workplaces.repos.borrow_mut().entry(repo).or_default().clone();
        cell.get_or_try_init(|| blocking(move || Vault::open(&git_dir, &root, blobs, &mark))).await.cloned()
    }

    /// The folder that a step's work is meant for, once it exists.
    pub(super) fn destination(&self, step: Step) -> PathBuf {
        self.scene(|scene| {
            let worktree = scene.state.ancestors(step).find_map(|group| {
                scene.state[group]
                    .detail()
                    .footing
                    .as_ref()
                    .filter(|_| scene.state[group].spec.kind == Kind::Playbook)?
                    .worktree
                    .clone()
            });
            worktree.unwrap_or_else(|| scene.facts(scene.state[step].terms().repo.as_deref()).root.clone())
        })
    }

    pub(super) async fn tree_at(&self, step: Step, dir: &std::path::Path) -> Result<Tree> {
        let repo = self.state()[step].terms().repo.clone();
        let tree = self.repo_tree(repo).await?;
        let groups = self.workplaces.groups.borrow();
        let shared = groups
            .values()
            .filter_map(|cell| cell.get())
            .map(|lease| &lease.tree)
            .chain([&tree])
            .find(|tree| tree.dir == dir);
        Ok(shared.cloned().unwrap_or_else(|| tree.worktree_at(dir)))
    }

    /// The workspace of a step whose changes an earlier process left unmeasured.
    pub(super) async fn former_lease(&self, step: Step, footing: Footing) -> Result<Lease> {
        let tree = self.tree_at(step, &footing.worktree.clone().unwrap_or_else(|| self.destination(step))).await?;
        Ok(Lease { tree, footing, ledger: 0, ended: None, lacks: Vec::new(), lost: Vec::new(), worktree: None })
    }
}

impl Occasion<'_> {
    pub async fn enter(&self) -> Result<Rc<Lease>> {
        let is_group = self.runner.state()[self.step].spec.kind == Kind::Playbook;
        if is_group { self.group_lease(self.step).await } else { self.lease(self.step).await.map(Rc::new) }
    }

    /// Where a step works whose changes are not measured.
    pub async fn ground_dir(&self) -> Result<PathBuf> {
        if let Some(group) = self.group_around(self.step) {
            self.group_lease(group).await?;
        }
        Ok(self.runner.destination(self.step))
    }

    fn group_around(&self, step: Step) -> Option<Step> {
        match self.runner.state().place(step) {
            Place::Inside(group) => Some(group),
            Place::Repo(_) => None,
        }
    }

    async fn group_lease(&self, group: Step) -> Result<Rc<Lease>> {
        let cell = self.runner.workplaces.groups.borrow_mut().entry(group).or_default().clone();
        let lease = cell.get_or_try_init(|| async { Box::pin(self.lease(group)).await.map(Rc::new) });
        lease.await.cloned()
    }

    async fn lease(&self, step: Step) -> Result<Lease> {
        let runner = self.runner;
        let (terms, detail) =
            runner.scene(|scene| (scene.state[step].terms().clone(), scene.state[step].detail().clone()));
        if let Some(repo) = terms
            .repo
            .as_ref()
            .filter(|repo| terms.scope().is_some() && !runner.workplaces.locks.borrow().contains_key(*repo))
        {
            let lock = runner.stage.run.lock_tree(&runner.scene(|scene| scene.facts(Some(repo)).root.clone()))?;
            runner.workplaces.locks.borrow_mut().insert(repo.clone(), lock);
        }
        let ground = match self.group_around(step) {
            Some(group) => self.group_lease(group).await?.tree.clone(),
            None => runner.repo_tree(terms.repo.clone()).await?,
        };
        if let Some(footing) = detail.footing {
            let lease = runner.former_lease(step, footing).await?;
            let id = runner.id(step);
            ensure!(
                lease.tree.dir.exists(),
                "the worktree of {id} is gone; start that step over with `flow resume --from`"
            );
            return Ok(lease);
        }
        let (ledger, name) = (runner.state().ledger.len(), step.number().to_string());
        let source = blocking({
            let ground = ground.clone();
            move || ground.snapshot()
        });
        let source = source.await?;
        let lease = if terms.isolated {
            let worktree = self.worktree(step, &terms.repo, &ground, &source).await?;
            blocking(move || {
                let footing = worktree.tree.footing(worktree.base(&source)?, &name, true)?;
                let (lost, lacks) = (worktree.replay(&detail.kept)?, worktree.lacks(&source));
                Ok(Lease {
                    tree: worktree.tree.clone(),
                    footing,
                    ledger,
                    lacks,
                    lost,
                    ended: None,
                    worktree: Some((terms.repo, worktree)),
                })
            })
            .await?
        } else {
            blocking(move || {
                let footing = ground.footing(source, &name, false)?;
                Ok(Lease {
                    tree: ground,
                    footing,
                    ledger,
                    ended: None,
                    lacks: Vec::new(),
                    lost: Vec::new(),
                    worktree: None,
                })
            })
            .await?
        };
        runner.record(Event::Placed { step: runner.id(step), footing: Box::new(lease.footing.clone()) })?;
        Ok(lease)
    }

    /// A worktree with the files of `source`, ready for work.
    async fn worktree(&self, step: Step, repo: &Option<String>, ground: &Tree, source: &Snapshot) -> Result<Worktree> {
        let (runner, stage) = (self.runner, &self.runner.stage);
        let facts = runner.scene(|scene| scene.facts(repo.as_deref()).clone());
        let mut worktree = match runner.workplaces.take(step, repo) {
            Some(worktree) => worktree,
            None => {
                let (all, made) = (stage.run.worktrees()?, &runner.workplaces.made);
                let mut slots = std::iter::repeat_with(|| all.join(made.replace(made.get() + 1).to_string()));
                let slot = slots.find(|slot| !slot.exists()).unwrap_or_default();
                std::os::unix::fs::DirBuilderExt::mode(std::fs::DirBuilder::new().recursive(true), 0o700)
                    .create(&slot)?;
                Worktree::new(ground.worktree_at(&slot.join(facts.root.file_name().unwrap_or("repo".as_ref()))))
            }
        };
        let copy =
            stage.workspace(|keys| keys.copy.values()).unwrap_or_default().into_iter().map(|path| path.0).collect();
        let link =
            stage.workspace(|keys| keys.link.values()).map(|paths| paths.into_iter().map(|path| path.0).collect());
        let furnishing =
            Furnishing { copy, link: link.unwrap_or_else(|| dependency_folders(&facts.stack)), root: facts.root };
        let (source, again) = (source.clone(), source.clone());
        worktree = blocking(move || worktree.reset(&source, &furnishing).map(|()| worktree)).await?;
        if !worktree.needs_setup() {
            return Ok(worktree);
        }
        let setup = stage.workspace(|keys| keys.setup.values()).unwrap_or_default();
        let mut log = self.log("setup.log");
        for command in &setup {
            runner.activities.borrow_mut().insert(self.step, format!("setting up: {command}"));
            let exit = self
                .execute(
                    shell_job(command, &worktree.tree.dir, self.flow_env()),
                    Some(super::cast::TIMEOUT),
                    &mut log,
                    None,
                )
                .await?;
            ensure!(
                exit == Exit::Code(0),
                "the worktree's setup `{command}` {exit}; see {}",
                stage.run.path(&log.name).display()
            );
        }
        blocking(move || worktree.finish_setup(&again, !setup.is_empty()).map(|()| worktree)).await
    }
}
