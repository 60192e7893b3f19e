use super::shared::SharedMounts;
use crate::attempt::Control;
use crate::attempt::lease::Workspaces;
use crate::disk::Temporary;
use crate::model::{RepoId, Request, SETTINGS_IN_PROJECT, Sandbox, runs_folder, split_port};
use crate::sandbox::{Confinement, Mount, Mounts, PROXY_SOCKET, Proxy, SOCKETS};
use crate::workspace::worktree::Provisions;
use anyhow::Result;
use std::cell::RefCell;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

/// Ends the sentence about a command that has failed.
pub const HINT: &str = ", in the sandbox. If it needs more of the machine, name that in `read`, \
                        `write`, `env` or `hosts` under [sandbox]";
pub const TEAM_SOCKET: &str = "team";

/// Further callers wait, so that no job can use up flow's open files.
const MAX_CONNECTIONS: usize = 64;
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// The sandbox of one attempt, with the sockets that lead out of it.
pub struct Enclosure {
    base: Confinement,
    pub(super) proxy: Rc<Proxy>,
    /// The checkout's folders that a worktree has a link to.
    linked: Vec<PathBuf>,
    listeners: JoinSet<()>,
    sockets: Temporary,
}

impl Enclosure {
    pub async fn open(
        sandbox: &Sandbox,
        shared: &SharedMounts,
        request: &Request,
        workspaces: &Workspaces,
        control: &Control,
    ) -> Result<Self> {
        let mut enclosure = Self::new(sandbox, shared, &workspaces.places.run)?;
        if let Some(hear) = control.hear_member.clone() {
            let serve = async move |member| hear(member).await;
            let socket = bind(&enclosure.sockets, TEAM_SOCKET)?;
            enclosure
                .listeners
                .spawn_local(listen(socket, Rc::new(serve)));
        }
        let own = request.workspace.repo();
        let mounts = enclosure.base.mounts.get_mut();
        for repo in &request.visible_repos(&workspaces.places) {
            // Each worktree borrows the objects of its checkout.
            for folder in workspaces.checkout(repo).await?.git_folders()? {
                mounts.read(&folder);
            }
            if repo != own {
                add_other_repo(mounts, repo, workspaces).await?;
            }
        }
        let checkout = workspaces.places.checkout(own);
        let links = request.worktree.link.iter().flatten();
        let admitted = links.filter(|link| sandbox.admits(checkout, link.as_ref()));
        enclosure.linked = admitted.map(|link| checkout.join(link)).collect();
        Ok(enclosure)
    }

    /// For commands in the repo at `root` that are no step's.
    pub fn outside_a_run(sandbox: &Sandbox, root: &Path) -> Result<Self> {
        let runs = runs_folder(root);
        Self::new(
            sandbox,
            &SharedMounts::hiding(sandbox, &[root], &runs)?,
            &runs,
        )
    }

    fn new(sandbox: &Sandbox, shared: &SharedMounts, run: &Path) -> Result<Self> {
        let sockets = Temporary::new("sockets")?;
        let mut listeners = JoinSet::new();
        let proxy = Rc::new(Proxy::default());
        if let Some(hosts) = &sandbox.hosts {
            proxy.allowed.replace(hosts.clone());
            let proxy = proxy.clone();
            // The job sees a connection that fails close.
            let serve = async move |client| _ = proxy.serve(client).await;
            listeners.spawn_local(listen(bind(&sockets, PROXY_SOCKET)?, Rc::new(serve)));
        }
        let mut mounts = shared.mounts.clone();
        mounts.extend([Mount::Read {
            from: sockets.path().into(),
            at: SOCKETS.into(),
        }]);
        Ok(Self {
            base: Confinement {
                bubblewrap: shared.bubblewrap.clone(),
                mounts: RefCell::new(mounts),
                variables: sandbox.env.clone(),
                relayed_ports: sandbox.hosts.as_deref().map(local_ports),
                run: run.into(),
            },
            proxy,
            linked: Vec::new(),
            listeners,
            sockets,
        })
    }

    /// For programs in the tree at `root`, which is a worktree if it has `provisions`.
    pub fn around(&self, root: &Path, provisions: Option<&Provisions>) -> Result<Confinement> {
        let mut confinement = self.base.clone();
        let mounts = confinement.mounts.get_mut();
        mounts.add(root, Mount::write);
        let git = root.join(".git");
        let Some(provisions) = provisions else {
            for name in SETTINGS_IN_PROJECT.iter().chain(&[".git", ".husky"]) {
                let path = root.join(name);
                // An earlier job may have made it a link, to have that mounted.
                if !path.is_symlink() {
                    mounts.read(&path);
                }
            }
            return Ok(confinement);
        };
        if git.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            if confinement.bubblewrap.has_overlays {
                mounts.add(&git, |real| Mount::Overlay(real.into()));
            } else {
                mounts.read(&git);
            }
        }
        for folder in provisions.folders_beside(root) {
            std::fs::create_dir_all(folder)?;
            mounts.add(folder, Mount::write);
        }
        self.linked.iter().for_each(|path| mounts.read(path));
        Ok(confinement)
    }

    pub fn take_refused_hosts(&self) -> Vec<String> {
        self.proxy.take_refused()
    }
}

/// It is read-only, and without its ignored files.
async fn add_other_repo(mounts: &mut Mounts, repo: &RepoId, workspaces: &Workspaces) -> Result<()> {
    let places = &workspaces.places;
    let root = places.root(repo);
    // The tree of a run on a branch may be still to come.
    if places.tree(repo).is_some() && workspaces.branch_tree(repo).await?.is_none() {
        return Ok(());
    }
    let files = workspaces.snapshot_of(workspaces.home(repo).await?).await?;
    mounts.read(root);
    let hidden = files
        .ignored()
        .map(|path| root.join(path))
        .chain([runs_folder(root)]);
    mounts.extend(hidden.filter_map(|path| Mount::mask(&path)));
    Ok(())
}

/// The ports of the machine's own loopback that `hosts` name.
pub(super) fn local_ports(hosts: &[String]) -> Vec<u16> {
    let addresses = hosts.iter().map(|host| split_port(host));
    let local = addresses.filter(|(host, _)| ["localhost", "127.0.0.1"].contains(host));
    local.filter_map(|(_, port)| port).collect()
}

/// A socket's path may only be about a hundred bytes long.
fn bind(folder: &Temporary, name: &str) -> Result<UnixListener> {
    let folder = std::fs::File::open(folder.path())?;
    Ok(UnixListener::bind(format!(
        "/proc/self/fd/{}/{name}",
        folder.as_raw_fd()
    ))?)
}

async fn listen(listener: UnixListener, serve: Rc<impl AsyncFn(UnixStream) + 'static>) {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        // An error passes, as when too many files are open.
        let Ok((caller, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let serve = serve.clone();
        connections.spawn_local(async move { serve(caller).await });
    }
}
