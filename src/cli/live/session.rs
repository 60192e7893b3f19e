//! Drives a run, and shows its progress in a terminal or a log.

use super::console::Console;
use super::notify::Notifier;
use crate::cli::arguments::Flags;
use crate::cli::exit::{SUCCESS, exit_status};
use crate::cli::terminal::{ask, print_markdown};
use crate::config::Project;
use crate::engine::State;
use crate::model::{Record, RunStatus};
use crate::run::{Ending, Failed, LiveRun, OwnedRun, PendingInstall, block_on, detach, drive};
use crate::store::Run;
use crate::view::tmux::{self, Panes};
use crate::view::{self, progress, report, tell};
use crate::web::{Server, ServerScope};
use anyhow::Result;
use std::process::Command;
use std::rc::Rc;

/// Drives the run and gives the exit status. With `--detach`, it hands the run to another process.
pub fn attend(owned: OwnedRun, flags: &Flags) -> Result<u8> {
    if !flags.detach {
        return drive_here(owned, flags, || {});
    }
    let id = owned.run.id.clone();
    detach(owned)?;
    view::tell("The run goes on in the background. Follow it with `flow status` or `flow ui`.\n");
    view::print(format!("{id}\n"));
    Ok(SUCCESS)
}

/// `on_ready` is called once the run is under way.
pub fn drive_here(owned: OwnedRun, flags: &Flags, on_ready: impl FnOnce() + 'static) -> Result<u8> {
    let run = owned.run.clone();
    let console = Rc::new(Console::new(&run, flags));
    let is_sandboxed = owned.is_sandboxed();
    let notifier = Rc::new(Notifier::new(&run, &owned.definition.config, is_sandboxed));
    let panes = Rc::new(open_panes(&run, flags));
    let server = flags.web.then(|| open_web(&run)).flatten();
    let prints_events = flags.json;
    let observer = {
        let console = console.clone();
        let notifier = notifier.clone();
        let panes = panes.clone();
        move |state: &State, record: &Record| {
            if prints_events {
                print_event(record);
            }
            console.hear(state, record);
            notifier.hear(state, record);
            panes.iter().for_each(|panes| panes.hear(state, record));
        }
    };
    if prints_events {
        view::print(run.events()?);
    }
    let live = LiveRun::new(owned, Box::new(observer));
    live.when_ready(on_ready);
    live.set_attended(flags.wait || console.can_ask);
    let ending = block_on(async {
        let ending = tokio::select! {
            biased;
            ending = drive(&live) => ending,
            never = console.attend(&live) => never,
        };
        console.close();
        notifier.finish().await;
        ending
    });
    panes.iter().for_each(Panes::close);
    let Ending { status, installs } = ending.map_err(|error| {
        Failed(anyhow::anyhow!(
            "{error:#}\nThe run has stopped. Put that right, then `flow resume {}`.",
            run.id
        ))
    })?;
    let text = live.read(|state| report::markdown(&run, state));
    if !prints_events {
        print_markdown(&text);
    }
    run.save_report(&text).map_err(Failed)?;
    let is_rehearsal = live.read(|state| state.header.rehearsal);
    if is_rehearsal && !prints_events {
        view::tell(
            "\nThat was a rehearsal, so there is no run to look at or go on with. \
             For real agents, give a task in place of --rehearse.\n",
        );
    }
    if status == RunStatus::Succeeded && !prints_events && !flags.yes && !is_rehearsal {
        let had_sandbox = live.read(|state| state.settings.sandbox.is_some());
        for pending in &installs {
            offer_install(pending, had_sandbox);
        }
    }
    live.unlock_before_exit();
    server.iter().for_each(Server::linger);
    Ok(exit_status(status))
}

fn open_panes(run: &Run, flags: &Flags) -> Option<Panes> {
    // Asking tmux for leftover panes would slow the start of every run, so flow only asks in a
    // project that has used tmux.
    let sign = run.dir.with_file_name("tmux");
    if flags.tmux || sign.exists() {
        tmux::sweep(run);
    }
    let panes = flags.tmux.then(|| Panes::open(run, flags.keep_team))?;
    match &panes {
        Some(panes) => {
            // `create_new` does not follow a link, which the repo may have at this path.
            _ = std::fs::File::create_new(sign);
            panes
                .attach
                .iter()
                .for_each(|attach| view::tell(format!("Watch the team with `{attach}`.\n\n")));
        }
        None => view::tell(progress::warning(
            "tmux is not installed or will not start, so the run goes on without panes",
        )),
    }
    panes
}

fn open_web(run: &Run) -> Option<Server> {
    let scope = ServerScope::Run(run.id.clone());
    // A rehearsal's project is not the one that flow was started in.
    let project = Project::here().map(|here| here.another(run.project()));
    let server = project.and_then(|project| Server::start(project, scope, 0));
    let server = server
        .inspect_err(|error| {
            view::tell(progress::warning(&format!(
                "there is no web view: {error:#}"
            )))
        })
        .ok()?;
    view::tell(format!(
        "Watch and answer at {}#run={}\n\n",
        server.link, run.id
    ));
    Some(server)
}

fn print_event(record: &Record) {
    view::print(serde_json::to_string(record).unwrap_or_default() + "\n");
}

/// Offers to install the dependencies that the run has added.
fn offer_install(PendingInstall { root, commands }: &PendingInstall, had_sandbox: bool) {
    let place = if had_sandbox {
        ", outside the sandbox"
    } else {
        ""
    };
    if !ask::confirm(&format!(
        "\nRun `{}` in {} now{place}? Undo does not take that back",
        crate::text::one_after_another(commands),
        root.display()
    )) {
        return;
    }
    for command in commands {
        let failure = match Command::new("/bin/sh")
            .args(["-c", "--", command])
            .current_dir(root)
            .status()
        {
            Ok(status) if status.success() => continue,
            Ok(status) => status.to_string(),
            Err(error) => error.to_string(),
        };
        return tell(progress::warning(&format!("`{command}` failed: {failure}")));
    }
}
