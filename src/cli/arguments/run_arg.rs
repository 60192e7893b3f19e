use super::complete;
use crate::config::Project;
use crate::engine::{State, Step};
use crate::run::{RunCommand, find_target};
use crate::store::{Run, Runs};
use anyhow::Result;

#[derive(clap::Args)]
pub struct RunArg {
    /// A run's id, a unique part of one, or the number of its issue or pull request [default: the latest]
    #[arg(add = complete::runs())]
    pub run: Option<String>,
}

impl RunArg {
    pub fn find(&self, project: &Project) -> Result<Run> {
        Runs::of(&project.root).find(self.run.as_deref())
    }

    /// Finds the run for a command that will change it.
    pub fn find_target(&self, project: &Project, command: RunCommand) -> Result<Run> {
        find_target(&Runs::of(&project.root), self.run.as_deref(), command)
    }

    /// Finds the run and the step. A lone word names a step of the latest run, if it has that step.
    pub fn find_with_step(
        &self,
        step: Option<&str>,
        project: &Project,
    ) -> Result<(Run, State, Option<Step>)> {
        if let (Some(word), None) = (&self.run, step) {
            let latest = Runs::of(&project.root).find(None)?;
            if let Ok(state) = latest.state()
                && let Some(step) = state.find_including_retired(word)
            {
                return Ok((latest, state, Some(step)));
            }
        }
        let run = self.find(project)?;
        let state = run.state()?;
        let step = step
            .map(|id| {
                state
                    .find_including_retired(id)
                    .map_or_else(|| crate::run::find_step(&state, id), Ok)
            })
            .transpose()?;
        Ok((run, state, step))
    }
}
