use super::accept::Baselines;
use super::confinement::SharedMounts;
use super::lease::Workspaces;
use crate::model::TemplateFiles;
use crate::provider::Registry;
use crate::template::Templates;
use std::cell::RefCell;
use std::rc::Rc;
use tokio::sync::OnceCell;

/// What the attempts of one run share on one machine.
pub struct Host {
    pub workspaces: Workspaces,
    pub providers: Rc<Registry>,
    /// A worker's checkouts are flow's own, so flow installs in them.
    pub is_worker: bool,
    pub(super) baselines: Baselines,
    /// Made by the first attempt in the sandbox.
    pub(super) shared_mounts: OnceCell<SharedMounts>,
    /// Those of the latest request, which the next mostly shares.
    templates: RefCell<Rc<Templates>>,
}

impl Host {
    pub fn new(workspaces: Workspaces, providers: Rc<Registry>) -> Self {
        Self {
            workspaces,
            providers,
            is_worker: false,
            baselines: Baselines::default(),
            shared_mounts: OnceCell::new(),
            templates: RefCell::default(),
        }
    }

    /// Spares each attempt from compiling them anew.
    pub(super) fn templates(&self, files: &Rc<TemplateFiles>) -> Rc<Templates> {
        let mut templates = self.templates.borrow_mut();
        if !Rc::ptr_eq(templates.files(), files) {
            *templates = Rc::new(Templates::new(files.clone()));
        }
        templates.clone()
    }
}
