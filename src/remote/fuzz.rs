use super::messages::RESULT;
use super::server::ParcelItem;
use super::vet::vet;
use crate::model::{Access, Event, Request, Scope, Work};
use crate::workspace::blob_id;

/// Vets the text as the result of a step that may edit `src`. The one file that comes along is empty.
pub fn worker(text: &str) {
    let mut request = Request {
        run: "run".into(),
        workspace: Default::default(),
        work: Work::Nothing,
        acceptance: Default::default(),
        env: Vec::new(),
        timeout: None,
        is_on_branch: false,
        tooling: Default::default(),
        has_checks_ahead: false,
        worktree: Default::default(),
        sandbox: None,
        sees_all_repos: false,
        history: Default::default(),
        context: None,
        templates: Default::default(),
    };
    (request.workspace.step, request.workspace.attempt) = ("work".into(), 1);
    request.workspace.terms.access = Access::Write(Box::new(Scope {
        edit: Some(vec!["src".into()]),
        ..Scope::default()
    }));
    let blob = ParcelItem::new(&format!("blobs/{}", blob_id(b"")), "");
    let Ok(vetted) = vet(&request, "w", vec![ParcelItem::new(RESULT, text), blob]) else {
        return;
    };
    for event in &vetted.events {
        let changes = match event {
            Event::Measured { measure, .. } => &measure.changes,
            Event::Amended { changes, .. } => changes,
            _ => continue,
        };
        for path in changes.iter().map(|change| &change.path) {
            let parts: Vec<&str> = path.split('/').collect();
            assert!(parts[0] == "src" && !parts.contains(&".."), "{path}");
        }
    }
}
