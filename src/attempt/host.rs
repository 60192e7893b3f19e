use super::checks::CheckMemory;
use super::confinement::SharedMounts;
use super::trees::Workspaces;
use crate::model::TemplateFiles;
use crate::provider::Registry;
use crate::template::Templates;
use crate::workspace::Ports;
use anyhow::Result;
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use tokio::sync::{Mutex, OnceCell};

/// What the attempts of one run share on one machine.
pub struct Host {
    pub workspaces: Workspaces,
    pub providers: Rc<Registry>,
    /// Whether this machine is a worker. A worker's checkouts are flow's own, so flow installs in
    /// them.
    pub is_worker: bool,
    /// The variables that no program of a step gets, though flow's own git does.
    pub hidden_variables: &'static [&'static str],
    pub(super) checks: CheckMemory,
    /// The first attempt that opens a sandbox works these mounts out, and later ones reuse them.
    pub(super) shared_mounts: OnceCell<SharedMounts>,
    /// An attempt holds this lock while it notes which packages the shared Python has.
    pub(super) noting_packages: Mutex<()>,
    /// The compiled templates of the latest request. The next request usually has the same ones.
    templates: RefCell<Rc<Templates>>,
    /// The ports of each workspace in which a program has run, by its root.
    ports: RefCell<HashMap<PathBuf, Ports>>,
}

impl Host {
    pub fn new(workspaces: Workspaces, providers: Rc<Registry>) -> Self {
        Self {
            workspaces,
            providers,
            is_worker: false,
            hidden_variables: &[],
            checks: CheckMemory::default(),
            shared_mounts: OnceCell::new(),
            noting_packages: Mutex::default(),
            templates: RefCell::default(),
            ports: RefCell::default(),
        }
    }

    /// Gives `FLOW_PORT` for the workspace at `root`. The ports are taken on first use.
    pub(super) fn port_variable(&self, root: &Path) -> Result<(String, String)> {
        let mut ports = self.ports.borrow_mut();
        if let Some(taken) = ports.get(root) {
            return Ok(taken.variable());
        }
        let taken = Ports::take(root, Some(&self.workspaces.folder.dir))?;
        Ok(ports.entry(root.into()).or_insert(taken).variable())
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
