//! Decides what the programs of an attempt may reach, if its run is in the sandbox.

use super::Control;
use super::trees::Workspaces;
use crate::disk::Temporary;
use crate::model::{
    Places, ProgramNeeds, RepoId, Request, SETTINGS_IN_PROJECT, Sandbox, cache_folder,
    private_folders, runs_folder, split_port,
};
use crate::process::Launcher;
use crate::provider::AgentRequest;
use crate::sandbox::{
    Bubblewrap, Confinement, Loan, Mount, Mounts, PROXY_SOCKET, PrivateHome, Proxy, Renewal,
    SOCKETS, mount_package_settings, named_files, system_mounts,
};
use crate::workspace::worktree::Provisions;
use anyhow::{Context, Result};
use std::cell::RefCell;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

/// Advice to append to the message of a command that has failed in the sandbox.
pub const SANDBOX_HINT: &str = ", in the sandbox. If it needs more of the machine, name that in `read`, \
                        `write`, `env` or `hosts` under [sandbox]";
pub const TEAM_SOCKET: &str = "team";

/// The most connections that one socket serves at once. Further callers wait, so that no job can
/// use up flow's open files.
const MAX_CONNECTIONS: usize = 64;
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// The sandbox of one attempt, with the sockets that lead out of it.
pub struct OpenSandbox {
    base: Confinement,
    proxy: Rc<Proxy>,
    /// The checkout's folders that a worktree has a link to.
    linked: Vec<PathBuf>,
    listeners: JoinSet<()>,
    sockets: Temporary,
    _package_settings: Option<Temporary>,
}

impl OpenSandbox {
    pub async fn open(
        sandbox: &Sandbox,
        shared: &SharedMounts,
        request: &Request,
        workspaces: &Workspaces,
        control: &Control,
    ) -> Result<Self> {
        let mut open = Self::new(sandbox, shared, &workspaces.places.run)?;
        if let Some(hear) = control.serve_team_call.clone() {
            let serve = async move |member| hear(member).await;
            let socket = bind(&open.sockets, TEAM_SOCKET)?;
            open.listeners.spawn_local(listen(socket, Rc::new(serve)));
        }
        let own = request.workspace.repo();
        let mounts = open.base.mounts.get_mut();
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
        open.linked = admitted.map(|link| checkout.join(link)).collect();
        Ok(open)
    }

    /// Opens a sandbox for commands that belong to no step, such as an eval's checks in `root`.
    pub fn outside_a_run(sandbox: &Sandbox, root: &Path) -> Result<Self> {
        let runs = runs_folder(root);
        let shared = SharedMounts::hiding(sandbox, &[root], &runs)?;
        Self::new(sandbox, &shared, &runs)
    }

    fn new(sandbox: &Sandbox, shared: &SharedMounts, run: &Path) -> Result<Self> {
        let sockets = Temporary::new("sockets")?;
        let mut listeners = JoinSet::new();
        let proxy = Rc::new(Proxy::default());
        if let Some(hosts) = &sandbox.hosts {
            proxy.allowed.replace(hosts.clone());
            let proxy = proxy.clone();
            // If the proxy fails, the job sees its connection close, which is report enough.
            let serve = async move |client| _ = proxy.serve(client).await;
            listeners.spawn_local(listen(bind(&sockets, PROXY_SOCKET)?, Rc::new(serve)));
        }
        let mut mounts = shared.mounts.clone();
        let package_settings = mount_package_settings(sandbox, &mut mounts)?;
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
            _package_settings: package_settings,
        })
    }

    /// The confinement for programs in the tree at `root`. Only a worktree has `provisions`.
    pub fn confinement_for(
        &self,
        root: &Path,
        provisions: Option<&Provisions>,
    ) -> Result<Confinement> {
        let mut confinement = self.base.clone();
        let mounts = confinement.mounts.get_mut();
        mounts.add(root, Mount::write);
        let git = root.join(".git");
        let Some(provisions) = provisions else {
            for name in SETTINGS_IN_PROJECT.iter().chain(&[".git", ".husky"]) {
                let path = root.join(name);
                // An earlier job may have replaced the path with a link, to get its target mounted.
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

    pub fn refused_hosts(&self) -> Vec<String> {
        self.proxy.refused()
    }

    pub fn take_refused_hosts(&self) -> Vec<String> {
        self.proxy.take_refused()
    }
}

/// Mounts a repo other than the step's own. That repo is read-only, and its ignored files are
/// hidden.
async fn add_other_repo(mounts: &mut Mounts, repo: &RepoId, workspaces: &Workspaces) -> Result<()> {
    let places = &workspaces.places;
    let root = places.root(repo);
    // In a run on a branch, the tree of this repo may not have been made yet.
    if places.tree(repo).is_some() && workspaces.branch_tree(repo).await?.is_none() {
        return Ok(());
    }
    let files = workspaces
        .snapshot_of(workspaces.run_destination(repo).await?)
        .await?;
    mounts.read(root);
    let ignored = files.ignored().map(|path| root.join(path));
    let hidden = ignored.chain([runs_folder(root)]);
    mounts.extend(hidden.filter_map(|path| Mount::mask(&path)));
    Ok(())
}

/// The ports of the machine's own loopback that `hosts` name.
fn local_ports(hosts: &[String]) -> Vec<u16> {
    let addresses = hosts.iter().map(|host| split_port(host));
    let local = addresses.filter(|(host, _)| ["localhost", "127.0.0.1"].contains(host));
    local.filter_map(|(_, port)| port).collect()
}

/// Binds a socket through `/proc/self/fd`, since a socket's path may only have about a hundred
/// bytes.
fn bind(folder: &Temporary, name: &str) -> Result<UnixListener> {
    let folder = std::fs::File::open(folder.path())?;
    let path = format!("/proc/self/fd/{}/{name}", folder.as_raw_fd());
    Ok(UnixListener::bind(path)?)
}

async fn listen(listener: UnixListener, serve: Rc<impl AsyncFn(UnixStream) + 'static>) {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        // A failure to accept is temporary, as when too many files are open.
        let Ok((caller, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let serve = serve.clone();
        connections.spawn_local(async move { serve(caller).await });
    }
}

/// The mounts that every sandboxed program of a run gets, whatever its workspace.
pub struct SharedMounts {
    pub bubblewrap: Bubblewrap,
    pub mounts: Mounts,
}

impl SharedMounts {
    pub fn new(sandbox: &Sandbox, places: &Places) -> Result<Self> {
        // The cache is hidden as a whole, which spares each job a mount for every clone in it.
        let cache = cache_folder().ok();
        let is_in_cache = |root: &&PathBuf| cache.as_ref().is_some_and(|it| root.starts_with(it));
        let others = places.repos.values().filter(|root| !is_in_cache(root));
        let checkouts = std::iter::once(&places.project).chain(others);
        let checkouts: Vec<&Path> = checkouts.map(PathBuf::as_path).collect();
        Self::hiding(sandbox, &checkouts, &places.run)
    }

    /// Mounts the system's folders and those that `sandbox` names, but hides the checkouts and
    /// `run`.
    fn hiding(sandbox: &Sandbox, checkouts: &[&Path], run: &Path) -> Result<Self> {
        let bubblewrap = Bubblewrap::find()?;
        let mut mounts = system_mounts(checkouts, bubblewrap.has_overlays);
        for path in &sandbox.read {
            mounts.read(path);
        }
        for path in &sandbox.write {
            if !path.exists() {
                std::fs::create_dir_all(path).with_context(|| {
                    let path = path.display();
                    format!("cannot make {path}, which `write` under [sandbox] names")
                })?;
            }
            mounts.add(path, Mount::write);
        }
        // Only a folder that exists can be hidden, and Codex's own sandbox fails on a missing one.
        for folder in private_folders() {
            // A folder that cannot be made will never hold anything to hide.
            _ = std::fs::create_dir_all(folder);
        }
        // These folders stay hidden even if `read` or `write` names a folder that holds them.
        let closed = checkouts.iter().map(|checkout| runs_folder(checkout));
        for folder in closed.chain(private_folders()).chain([run.into()]) {
            mounts.add(&folder, |real| Mount::Empty(real.into()));
        }
        Ok(Self { bubblewrap, mounts })
    }
}

/// The sandbox of an agent program for one exchange. Beyond what a command gets, it has a private
/// home folder, a borrowed login, and access to the model's hosts.
pub struct ConfinedAgent {
    confinement: Confinement,
    /// Where the private copy of the program's own folder is stored.
    pub program_folder: Option<PathBuf>,
    login: Option<Loan>,
    proxy: Rc<Proxy>,
    /// The hosts that the proxy allowed before the exchange. They are restored when it ends.
    usual_hosts: Vec<String>,
}

impl ConfinedAgent {
    /// Extends `confinement` with what the program `needs`. `home` keeps the conversation's state.
    pub async fn begin(
        open: &OpenSandbox,
        mut confinement: Confinement,
        needs: &ProgramNeeds,
        request: &AgentRequest,
        home: &Path,
    ) -> Result<Self> {
        let session = request.conversation.session();
        let earlier = session.and_then(|session| session.home.as_deref());
        let home = PrivateHome::open(home, earlier, needs)?;
        let login = home.lend_login(needs).await?;
        let mounts = confinement.mounts.get_mut();
        home.mount(needs, mounts);
        for file in named_files(&confinement.run, &request.brief) {
            mounts.read(&file);
        }
        confinement.variables.extend(needs.variables.clone());
        if let Some(ports) = &mut confinement.relayed_ports {
            ports.extend(local_ports(&needs.hosts));
            ports.sort();
            ports.dedup();
        }
        let proxy = open.proxy.clone();
        let usual_hosts = proxy.allowed.borrow().clone();
        proxy.allowed.borrow_mut().extend(needs.hosts.clone());
        Ok(Self {
            confinement,
            program_folder: home.program_folder(needs),
            login,
            proxy,
            usual_hosts,
        })
    }

    /// Gives a launcher for one start of the program. Each start needs its own, because the
    /// provider adds temporary folders to the launcher's mounts, and deletes them afterwards.
    pub fn wrap(&self, launcher: &Launcher) -> Launcher {
        launcher.wrapped(Rc::new(self.confinement.clone()))
    }

    /// Renews the login. Returns whether there is now a new token, which makes another start
    /// worthwhile.
    pub async fn renew_login(&mut self) -> Result<bool> {
        match &mut self.login {
            Some(login) => Ok(login.renew().await? == Renewal::Renewed),
            None => Ok(false),
        }
    }

    pub fn has_login(&self) -> bool {
        self.login.is_some()
    }

    pub async fn end(self) -> Result<()> {
        self.proxy.allowed.replace(self.usual_hosts);
        match self.login {
            Some(login) => login.end().await,
            None => Ok(()),
        }
    }
}
