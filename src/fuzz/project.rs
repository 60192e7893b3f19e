//! The configuration and the manifests of a project.

use super::files::unpack;
use crate::config::{self, Config, ConfigEditor, Neighbour, Project};
use crate::model::{Sandbox, covers_host};
use crate::playbook::Library;
use crate::watch::WatchSettings;

/// The project is in `project/`, and the user's configuration in `user/`.
pub fn project(text: &str) {
    let folder = unpack(text);
    let root = folder.path().join("project");
    let project = Project {
        cwd: root.clone(),
        root,
        user: Some(folder.path().join("user")),
        former_clones: Default::default(),
    };
    discover(&project);
    narrow_sandbox(&project);
    if let Ok(config) = Config::load(&project) {
        config::declare(&config.providers).for_each(drop);
        _ = Neighbour::unregistered(&project, &config);
        if let Ok(library) = Library::new(&project) {
            WatchSettings::check(&config, &library, &mut Default::default());
        }
        check_urls(&project, &config);
        edit(&project);
    }
}

/// No name of a file, a package or a script leaves a quote open in a command.
fn discover(project: &Project) {
    for subfolder in ["", "app"] {
        let facts = config::gather_facts_from(&project.root, subfolder, None);
        config::missing_programs(&facts, false);
        config::linters(&project.root, &facts.checks);
        let from_ci = config::Proposal::of(&project.root, &facts.checks).commands();
        for command in facts.checks.iter().chain(&facts.install).chain(&from_ci) {
            assert!(shlex::split(command).is_some(), "{command}");
        }
    }
}

/// A project opens no host that the user has closed.
fn narrow_sandbox(project: &Project) {
    let Ok([Some(users), Some(projects)]) = Config::sandbox_tables(project) else {
        return;
    };
    let mut outer = Sandbox::default();
    users.apply(&mut outer);
    let mut inner = outer.clone();
    projects.narrow(&mut inner);
    let allows = |sandbox: &Sandbox, address: &str| {
        let hosts = sandbox.hosts.as_ref();
        hosts.is_none_or(|hosts| hosts.iter().any(|host| covers_host(host, address)))
    };
    for host in inner.hosts.iter().flatten() {
        let host = host.replace('*', "any");
        for address in [format!("{host}:443"), host] {
            assert!(
                !allows(&inner, &address) || allows(&outer, &address),
                "{address}"
            );
        }
    }
}

/// git gets no option and no login in place of a url.
fn check_urls(project: &Project, config: &Config) {
    for (_, url) in config.repo_urls() {
        let given = url.for_git(&project.root);
        assert!(!given.starts_with('-'), "{given}");
        if given.starts_with("http://") || given.starts_with("https://") {
            let authority = given.split('/').nth(2).unwrap();
            assert!(!authority.trim_start_matches('@').contains('@'), "{given}");
        }
    }
}

/// What `flow add` writes into a sound file can be read back.
fn edit(project: &Project) {
    let Ok(mut editor) = ConfigEditor::open(project) else {
        return;
    };
    editor.remove(&["packs"], "old").unwrap();
    editor
        .set(&["packs", "new"], "url", Some("../pack"))
        .unwrap();
    let text = editor.text();
    let written: serde_json::Value = toml::from_str(&text).expect(&text);
    assert_eq!(written["packs"]["new"]["url"], "../pack");
}
