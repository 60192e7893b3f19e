use super::checks::CheckMemory;
use super::confinement::SharedMounts;
use super::trees::Workspaces;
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
    /// Whether this machine is a worker. A worker's checkouts are flow's own, so flow installs in
    /// them.
    pub is_worker: bool,
    pub(super) checks: CheckMemory,
    /// The first attempt that opens a sandbox works these mounts out, and later ones reuse them.
    pub(super) shared_mounts: OnceCell<SharedMounts>,
    /// The compiled templates of the latest request. The next request usually has the same ones.
    templates: RefCell<Rc<Templates>>,
}

impl Host {
    pub fn new(workspaces: Workspaces, providers: Rc<Registry>) -> Self {
        Self {
            workspaces,
            providers,
            is_worker: false,
            checks: CheckMemory::default(),
            shared_mounts: OnceCell::new(),
            templates: RefCell::default(),
        }
    }

    /// Gives the compiled templates, and compiles them only if `files` differ from the last
    /// request's.
    pub(super) fn templates(&self, files: &Rc<TemplateFiles>) -> Rc<Templates> {
        let mut templates = self.templates.borrow_mut();
        if !Rc::ptr_eq(templates.files(), files) {
            *templates = Rc::new(Templates::new(files.clone()));
        }
        templates.clone()
    }
}
