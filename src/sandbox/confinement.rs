//! Turns a job into one that runs inside bubblewrap.

use super::bubblewrap::Bubblewrap;
use super::inside::{self, OWN_PROGRAM, VARIABLE_PREFIX};
use super::mount::{Mount, Mounts};
use super::{private_home, run_files, variables};
use crate::process::{Environment, Job, Wrapper, mark};
use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};

/// A stop is meant for the job, which may still have output. bubblewrap would die of it at once,
/// and take the job along. So bubblewrap ignores these signals, and ends when the job does.
const IGNORING_STOPS: &str = r#"trap '' INT TERM; exec "$@""#;

/// All that the jobs of one launcher may reach.
#[derive(Clone)]
pub struct Confinement {
    pub bubblewrap: Bubblewrap,
    pub mounts: RefCell<Mounts>,
    /// The patterns of the variables that the jobs get, besides the usual ones.
    pub variables: Vec<String>,
    /// `None` leaves the network open. Otherwise a job has a loopback of its own, on which these
    /// ports lead to the machine's.
    pub relayed_ports: Option<Vec<u16>>,
    /// The run's folder. A job can read only the files in it that its command or variables name.
    pub run: PathBuf,
}

impl Wrapper for Confinement {
    fn wrap(&self, job: Job, environment: &Environment) -> io::Result<(Job, Environment)> {
        let mut mounts = self.mounts.borrow().clone();
        let values = job.env.iter().filter(|(name, _)| name != "FLOW_RUN_DIR");
        for text in job.args.iter().chain(values.map(|(_, value)| value)) {
            let files = run_files::named_files(&self.run, text);
            files.iter().for_each(|file| mounts.read(file));
        }
        mounts.extend([Mount::Read {
            from: std::env::current_exe()?,
            at: OWN_PROGRAM.into(),
        }]);
        private_home::clear_mount_points(&mounts)?;

        let mut args = Vec::from(["-c", IGNORING_STOPS, "sh"].map(String::from));
        args.push(self.bubblewrap.program.to_string_lossy().into());
        args.extend(Bubblewrap::arguments(self.relayed_ports.is_none()));
        args.extend(mounts.arguments());
        let dir = job.dir.to_string_lossy();
        let start = ["--remount-ro", "/", "--chdir", &dir, "--", OWN_PROGRAM];
        args.extend(start.map(String::from));
        args.extend(inside::arguments(self.relayed_ports.as_deref()));
        args.push(job.program);
        args.extend(job.args);

        let mut variables = variables::passed_on(environment, &self.variables);
        variables.insert("TMPDIR".into(), "/tmp".into());
        variables.extend(job.env);
        if let Some(program) = variables.get_mut(crate::model::PROGRAM_VARIABLE) {
            *program = OWN_PROGRAM.into();
        }
        // The variables get a prefix, since some, such as `LD_PRELOAD`, would act on bubblewrap.
        let renamed = variables.into_iter();
        let renamed = renamed.map(|(name, value)| (format!("{VARIABLE_PREFIX}{name}"), value));
        let wrapped = Job {
            program: "/bin/sh".into(),
            args,
            dir: "/".into(),
            env: renamed.collect(),
        };
        let own = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let emptied = Environment {
            set: Vec::new(),
            unset: own.filter(|name| name != mark::VARIABLE).collect(),
        };
        Ok((wrapped, emptied))
    }

    fn admit(&self, folder: &Path) {
        self.mounts.borrow_mut().add(folder, Mount::write);
    }
}
