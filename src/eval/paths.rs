use crate::config::{Project, check_name};
use crate::disk::{refuse_links, refuse_links_inside};
use crate::folder::digest;
use crate::git;
use crate::model::{Problem, cache_folder};
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

/// The name of the folder in `.flow/` that holds the evals.
pub(super) const EVALS: &str = "evals";

/// The folder that holds the trials of every eval. It is outside the checkout, because build tools
/// that look upwards would find the answer there.
pub(super) fn all_trials() -> Result<PathBuf> {
    Ok(cache_folder()?.join("trials"))
}

/// Where one eval keeps its files.
#[derive(Clone, Serialize, Deserialize)]
pub struct EvalPaths {
    pub name: String,
    pub checkout: PathBuf,
    pub case_file: PathBuf,
    /// The folder of the eval's results and logs, which git ignores.
    pub results: PathBuf,
}

impl EvalPaths {
    pub fn of(project: &Project, name: &str) -> Result<Self> {
        check_name(name)?;
        ensure!(
            git::is_repo(&project.root),
            Problem::new("an eval's cases are commits, and this is no git repo")
                .help("start flow in the repo that you want to measure on")
        );
        let evals = project.folder().join(EVALS);
        Ok(Self {
            name: name.into(),
            checkout: project.root.clone(),
            case_file: evals.join(format!("{name}.toml")),
            results: evals.join("results").join(name),
        })
    }

    /// Makes and locks the folder of results. No other flow can use it until the file is dropped.
    pub fn lock(&self) -> Result<File> {
        let rule = self.results.with_file_name(".gitignore");
        refuse_links(&self.checkout, &rule)?;
        refuse_links(&self.checkout, &self.results)?;
        refuse_links_inside(&self.results)?;
        let open = || {
            fs::create_dir_all(&self.results)?;
            fs::write(&rule, "*\n")?;
            File::open(&self.results)
        };
        let cannot = || format!("cannot write in {}", self.results.display());
        let folder = open().with_context(cannot)?;
        match folder.try_lock() {
            Ok(()) => Ok(folder),
            Err(TryLockError::WouldBlock) => bail!(
                "another flow is at work on the eval `{}`; wait for it to end",
                self.name
            ),
            Err(TryLockError::Error(error)) => Err(error).with_context(cannot),
        }
    }

    /// The id that marks the eval's processes, and names its folder in the cache.
    pub(super) fn owner(&self) -> String {
        let id = digest(self.results.as_os_str().as_bytes());
        format!("eval-{}", &id[..12])
    }

    /// Makes and locks the folder for the repos of unfinished trials. `flow clean` leaves that
    /// folder alone until the file is dropped.
    pub(super) fn hold_trials(&self) -> Result<(PathBuf, File)> {
        let folder = all_trials()?.join(self.owner());
        let hold = || {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&folder)?;
            let lock = File::open(&folder)?;
            lock.lock()?;
            std::io::Result::Ok((folder.canonicalize()?, lock))
        };
        hold().with_context(|| format!("cannot make {}", folder.display()))
    }

    /// What a throwaway repo's folder is called, since the project's name comes from that.
    pub(super) fn repo_name(&self) -> PathBuf {
        let name = self.checkout.file_name();
        name.unwrap_or("project".as_ref()).into()
    }

    pub fn page(&self) -> PathBuf {
        self.results.join("report.html")
    }
}
