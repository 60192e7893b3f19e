use crate::cli::arguments::{Flags, RunArg};
use crate::cli::live::session;
use crate::config::Project;
use crate::run::{ResumeDescription, Resumption, RunCommand, refuse_own_steps, resume};
use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let run = args.run.find_target(project, RunCommand::Other)?;
    refuse_own_steps(&run)?;
    let flags = Flags::default();
    let mut description = ResumeDescription::default();
    description.options.overrides.publish = true;
    let Resumption::Possible(resume) =
        resume(project, run.clone(), description, &flags.frontend())?
    else {
        bail!(
            "run {} is being undone, so there is nothing to publish",
            run.id
        );
    };
    resume.check_publishing()?;
    session::attend(resume.claim()?.into_owned(), &flags)
}
