//! Makes worktrees ready for work, and keeps those that are not in use.

use super::attempt::Occasion;
use super::scene::Scene;
use super::workplaces::Lease;
use super::{Runner, blocking};
use crate::engine::Step;
use crate::workspace::worktree::{Fresh, Installed, Pool, Python, Source, Wishes, Worktree, default_caches};
use crate::workspace::{Footing, Tree};
use anyhow::Result;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use tokio::sync::OnceCell;

#[derive(Default)]
pub struct Worktrees {
    spare: RefCell<Vec<Spare>>,
    were_used: Cell<bool>,
    /// By repo.
    pub pythons: RefCell<HashMap<Option<String>, Rc<OnceCell<Python>>>>,
}

#[derive(Clone, Copy)]
pub enum Purpose {
    Work(Step),
    /// With `stand_in`, in place of the checkout.
    Checks {
        stand_in: bool,
    },
}

struct Spare {
    /// The step that had it last.
    step: Option<Step>,
    repo: Option<String>,
    worktree: Worktree,
}

impl Worktrees {
    pub fn put_by(&self, step: Option<Step>, repo: Option<String>, worktree: Worktree) -> Result<()> {
        worktree.slot.release()?;
        self.spare.borrow_mut().push(Spare { step, repo, worktree });
        Ok(())
    }

    /// A step gets its last worktree again if it can, since its conversation knows the paths.
    fn take(&self, step: Option<Step>, repo: &Option<String>) -> Option<Worktree> {
        self.were_used.set(true);
        let mut spare = self.spare.borrow_mut();
        let fitting = spare.iter().enumerate().filter(|(_, spare)| spare.repo == *repo);
        let (position, _) = fitting.min_by_key(|(_, spare)| (spare.step != step, spare.step.is_some()))?;
        Some(spare.remove(position).worktree)
    }
}

impl Runner {
    pub(super) fn links(&self) -> Option<Vec<String>> {
        self.stage.workspace(|keys| keys.link.values()).map(|paths| paths.into_iter().map(|path| path.0).collect())
    }

    pub(super) fn warn_of_links(&self) -> Result<()> {
        let root = self.state().header.project.root.clone();
        for link in self.links().into_iter().flatten().filter(|link| Installed::leads_back(&root, link)) {
            self.warn(format!(
                "the linked {link} leads back into the checkout, so checks in a worktree may test the old code; \
                 take it out of `link` under [workspace], and worktrees get a copy"
            ))?;
        }
        Ok(())
    }

    /// Leaves the worktrees to later runs, but for those that hold work which is still to be measured.
    pub(super) async fn release_worktrees(&self) -> Result<()> {
        self.worktrees.spare.take();
        let (run, were_used) = (self.stage.run.clone(), self.worktrees.were_used.get());
        let (needed, header) = self.scene(|Scene { state, .. }| {
            let needed = state.history().filter_map(|step| state[step].detail().footing.as_ref()?.worktree.clone());
            (needed.collect::<Vec<_>>(), state.header.clone())
        });
        let tidied = blocking(move || {
            run.release_worktrees(&header, &needed)?;
            if header.rehearsal {
                header.roots().try_for_each(|root| Pool::of(root)?.clear().map(drop))?;
            }
            if were_used { Pool::expire_all() } else { Ok(()) }
        });
        tidied.await.or_else(|error| self.warn(format!("{error:#}; `flow clean` tries again")))
    }
}

impl Occasion<'_> {
    /// A worktree with the files of `ground`, in which `setup` has run.
    pub async fn fresh_worktree(
        &self,
        purpose: Purpose,
        repo: &Option<String>,
        ground: Tree,
    ) -> Result<(Worktree, Fresh)> {
        let (runner, stage) = (self.runner, &self.runner.stage);
        self.say("making its worktree ready");
        let checkout = runner.repo_tree(repo.clone()).await?;
        let step = if let Purpose::Work(step) = purpose { Some(step) } else { None };
        let mut worktree = match runner.worktrees.take(step, repo) {
            Some(worktree) => worktree,
            None => Worktree::new(Pool::of(&checkout.dir)?.take()?),
        };
        let still = runner.workplaces.stillness.read().await;
        let source = blocking(move || {
            let files = ground.snapshot()?;
            let checkout = if ground.is_checkout() { files.clone() } else { checkout.snapshot()? };
            Ok(Source { tree: ground, files, checkout })
        });
        let source = source.await?;
        let paths = |paths: Vec<crate::project::Copied>| paths.into_iter().map(|path| path.0).collect();
        let wishes = Wishes {
            copy: stage.workspace(|keys| keys.copy.values()).map(paths).unwrap_or_default(),
            link: runner.links(),
            cache: stage.workspace(|keys| keys.cache.values()).map_or_else(|| default_caches(&source.files), paths),
            small_files: matches!(purpose, Purpose::Checks { stand_in: true }),
            python: self.python(repo, &source.checkout).await?,
        };
        let stock = self.stock(repo, source.checkout.clone()).await?;
        let reset = self.with_files(move |stop| worktree.reset(&source, &wishes, stop).map(|fresh| (worktree, fresh)));
        let (mut worktree, mut fresh) = reset.await?;
        drop(still);
        fresh.furnishings.installed = stock.map(|stock| stock.origin).unwrap_or_default();

        let setup = stage.workspace(|keys| keys.setup.values()).unwrap_or_default();
        if !setup.is_empty() && worktree.needs_setup() {
            let launcher = self.launcher.with(fresh.furnishings.environment());
            self.prepare_with("the worktree's setup", &setup, &fresh.tree.dir, &launcher).await?;
            (worktree, fresh) = blocking(move || worktree.finish_setup(&mut fresh).map(|()| (worktree, fresh))).await?;
        }
        runner.activities.borrow_mut().remove(&self.step);
        Ok((worktree, fresh))
    }
}

impl Lease {
    /// For a worktree in which only checks run. Nothing that happens there is measured.
    pub async fn for_checks(worktree: Worktree, fresh: Fresh) -> Result<Rc<Self>> {
        let (tree, base) = blocking(move || fresh.into_base()).await?;
        Ok(Rc::new(Self { worktree: Some(worktree), ..Self::new(tree, Some(base), Footing::default()) }))
    }
}
