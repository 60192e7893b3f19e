use super::{arguments, permissions, settings, trust};
use crate::process::{Launcher, Pool};
use crate::provider::json::entries;
use crate::provider::{AgentRequest, Program};
use std::rc::Rc;

/// Asserts that a reader's profile has no path to write in, and no network.
pub fn settings(program: &Program, request: &AgentRequest) {
    let Ok(users) = settings::read(program, request) else {
        return;
    };
    let (launcher, _) = Launcher::new(Rc::new(Pool::new("fuzz".into())));
    let given = permissions::settings(&users, request, &launcher);
    let (_, profiles) = given.iter().find(|(key, _)| key == "permissions").unwrap();
    for (_, profile) in entries(profiles) {
        let mut paths = entries(&profile["filesystem"]);
        assert!(paths.all(|(_, access)| access != "write"), "{profile}");
        assert!(profile["network"].is_null(), "{profile}");
    }
    _ = arguments::flags(&trust::for_worktree(&users, request));
    _ = arguments::flags(&given);
}
