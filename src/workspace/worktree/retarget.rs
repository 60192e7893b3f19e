//! Rewrites paths that name the user's folders, so that they name the worktree's.

use crate::model::runs_folder;
use std::hash::Hash;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// Each of the user's folders and what stands for it, the innermost first.
#[derive(Debug, Hash)]
pub(super) struct Retarget(Vec<(PathBuf, PathBuf)>);

impl Retarget {
    pub fn new(mut moves: Vec<(PathBuf, PathBuf)>) -> Self {
        moves.sort_by_key(|(from, _)| std::cmp::Reverse(from.as_os_str().len()));
        Self(moves)
    }

    /// Gives `None` if the path lies in none of the folders.
    pub fn path(&self, path: &Path) -> Option<PathBuf> {
        let moved = |(from, to): &(PathBuf, PathBuf)| {
            Some(
                to.components()
                    .chain(path.strip_prefix(from).ok()?.components())
                    .collect(),
            )
        };
        self.0
            .iter()
            .find_map(moved)
            .filter(|_| !path.components().any(|part| part == Component::ParentDir))
    }

    /// Gives `None` if the text names none of the folders.
    pub fn text(&self, text: &[u8]) -> Option<Vec<u8>> {
        let is_part_of_name =
            |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"._-".contains(byte);
        let mut new = Vec::new();
        let mut copied = 0;
        for start in memchr::memchr_iter(b'/', text) {
            if start < copied
                || text[..start]
                    .last()
                    .is_some_and(|byte| is_part_of_name(byte) || b"})".contains(byte))
            {
                continue;
            }
            let named = self.0.iter().find_map(|(from, to)| {
                let rest = text[start..].strip_prefix(from.as_os_str().as_bytes())?;
                (!rest.first().is_some_and(is_part_of_name) && !rest.starts_with(b"/.."))
                    .then_some((text.len() - rest.len(), to))
            });
            if let Some((end, to)) = named {
                new.extend([&text[copied..start], to.as_os_str().as_bytes()].concat());
                copied = end;
            }
        }
        (copied > 0).then(|| [&new, &text[copied..]].concat())
    }

    /// Gives the target for `to`, the copy of the link at `from`. It stays as written if it can.
    pub fn link(&self, from: &Path, to: &Path, target: PathBuf) -> PathBuf {
        let meant = resolve(from, &target);
        let meant = self.path(&meant).unwrap_or(meant);
        if resolve(to, &target) == meant {
            target
        } else {
            meant
        }
    }
}

/// Rewrites the paths in `text` that lie in the tree at `from`, so that they name the tree at `to`.
/// The folder of runs exists only once, so paths into it stay.
pub fn retarget(text: &str, from: &Path, to: &Path) -> String {
    let runs = runs_folder(from);
    let moves = vec![(from.into(), to.into()), (runs.clone(), runs)];
    let moved = Retarget::new(moves).text(text.as_bytes());
    moved.map_or_else(
        || text.into(),
        |moved| String::from_utf8_lossy(&moved).into(),
    )
}

/// Works out where a link leads, without following any other link.
pub(super) fn resolve(link: &Path, target: &Path) -> PathBuf {
    let mut resolved = link.parent().unwrap_or(link).to_owned();
    for part in target.components() {
        match part {
            Component::ParentDir => _ = resolved.pop(),
            Component::CurDir => {}
            part => resolved.push(part),
        }
    }
    resolved
}

#[cfg(test)]
mod tests {
    use super::Retarget;
    use std::path::Path;

    fn retarget() -> Retarget {
        Retarget::new(vec![("/app".into(), "/cache/0/app".into())])
    }

    #[test]
    fn only_a_whole_path_is_replaced() {
        let text = "#!/app/.venv/bin/python\n'/app' file:///app /app2 /srv/app $HOME/app ${x}/app";
        let expected = "#!/cache/0/app/.venv/bin/python\n'/cache/0/app' file:///cache/0/app \
                        /app2 /srv/app $HOME/app ${x}/app";
        assert_eq!(
            retarget().text(text.as_bytes()).as_deref(),
            Some(expected.as_bytes())
        );
        assert_eq!(retarget().text(b"/application"), None);
    }

    #[test]
    fn a_link_keeps_its_meaning() {
        let link = |target: &str| {
            retarget().link(
                Path::new("/app/node_modules/lib"),
                Path::new("/cache/0/app/node_modules/lib"),
                target.into(),
            )
        };
        let targets = [
            "../packages/lib",
            "/app/packages/lib",
            "../../sibling",
            "/usr/bin/node",
        ]
        .map(link);
        assert_eq!(
            targets,
            [
                "../packages/lib",
                "/cache/0/app/packages/lib",
                "/sibling",
                "/usr/bin/node"
            ]
            .map(Path::new)
        );
    }
}
