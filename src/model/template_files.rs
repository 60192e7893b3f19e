use super::Source;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::rc::Rc;

/// The files under `templates/` that a playbook uses.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TemplateFiles {
    /// By a key that tells apart files of the same name.
    pub files: HashMap<String, Rc<Source>>,
    /// For a playbook or a file, the key that each name in it leads to.
    pub links: HashMap<String, HashMap<String, String>>,
}

impl TemplateFiles {
    /// Makes `name`, written in the file `from`, lead to `source`. Whether the key is new.
    pub fn link(&mut self, from: &str, name: &str, key: &str, source: &Rc<Source>) -> bool {
        let names = self.links.entry(from.into()).or_default();
        names.insert(name.into(), key.into());
        self.files.insert(key.into(), source.clone()).is_none()
    }
}
