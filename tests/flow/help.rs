//! `flow --help` and the man page.

use crate::support::Sandbox;
use regex::Regex;

#[test]
fn the_help_groups_the_commands_by_purpose() {
    let help = Sandbox::new().run(&["--help"]).code(0).stdout;
    insta::assert_snapshot!(help, @r#"
    Runs teams of AI coding agents from TOML playbooks

    Usage: flow [OPTIONS] <COMMAND>

    Run and steer a run:
      run          Run a playbook on a task
      wait         Wait until a run asks a question or ends
      answer       Answer a run's question
      resume       Go on with a paused, failed, stopped or interrupted run
      tell         Send a message to an agent
      stop         Stop a run
      pr           Push a run's branch, and open a draft pull request
      watch        Take labelled issues to mergeable pull requests
      undo         Take a run's changes out of the tree
      clean        Remove ended runs and what they left

    Look at runs:
      status       Show where a run stands
      runs         List the project's runs, or all on this machine
      logs         Show what a run's steps have printed
      diff         Show what a run has changed
      report       Show a run's report
      ui           Watch and steer the project's runs in the browser

    Choose and write playbooks:
      list         List the playbooks, and where each comes from
      show         Show what a playbook would do
      detect       Say which playbook a task would get
      new          Create a playbook, with a rehearsal to test it
      check        Find the mistakes in playbooks, and run nothing
      test         Test playbooks with rehearsals: runs with scripted agents
      save         Save a finished run as a rehearsal
      eval         Measure playbooks on cases from the repo's history

    Share playbooks as packs:
      add          Add a pack of playbooks from a git repo
      update       Move packs to the latest commit of their branch or tag
      remove       Remove a pack

    Set up:
      init         Write the project's configuration: its checks and related repos
      doctor       Say what is installed, usable and missing
      trust        Agree to what the project asks for beyond the sandbox
      skill        Install the skill that starts runs from an agent's chat
      worker       Do work for runs that were started on other machines
      completions  Print a script that completes flow's commands in a shell
      manual       Print a page of the manual
      man          Print the man page
      schema       Print the JSON Schema of playbooks, for editors

    Options:
      -C <DIR>       Act as if started in DIR
      -h, --help     Print help
      -V, --version  Print version

    `flow help COMMAND` shows a command's arguments and flags.

    Example:
      $ flow run feature "add CSV export"
    "#);
}

#[test]
fn each_way_to_ask_gives_the_same_help() {
    let sandbox = Sandbox::new();
    let help = sandbox.run(&["--help"]).code(0).stdout;
    assert_eq!(sandbox.run(&["-h"]).code(0).stdout, help);
    assert_eq!(sandbox.run(&["help"]).code(0).stdout, help);
    assert_eq!(sandbox.run(&[]).code(2).stderr, help);
}

#[test]
fn each_commands_help_fits_in_80_columns() {
    let sandbox = Sandbox::new().env("COLUMNS", "80");
    for (command, help) in every_help(&sandbox, "flow") {
        for line in help.lines() {
            assert!(line.chars().count() <= 80, "{command}: {line}");
        }
    }
}

#[test]
fn the_man_page_has_each_flag_under_its_command() {
    let sandbox = Sandbox::new();
    let page = sandbox.run(&["man"]).code(0).stdout.replace(r"\-", "-");
    let flag = Regex::new(r"(?m)^ {2,6}((?:-\w, )?--?[a-z][a-z-]*)").unwrap();
    let mut checked = 0;
    for (command, help) in every_help(&sandbox, "flow").into_iter().skip(1) {
        let heading = format!("S \"{command} [");
        let part = page.split("\n.S").find(|part| part.starts_with(&heading));
        let part = part.unwrap_or_else(|| panic!("`{command}` is not in the man page"));
        for found in flag.captures_iter(&help) {
            let is_there = part.contains(&format!(r"\fB{}", &found[1]));
            assert_eq!(
                is_there,
                &found[1] != "-h, --help",
                "{command} {}",
                &found[1]
            );
            checked += 1;
        }
    }
    assert!(checked > 100, "only {checked} flags were found");
    assert!(page.contains("\\fB3\\fR\nThe run paused"));
    assert!(page.contains("\\fB.flow/config.toml\\fR\n"));
}

#[test]
fn tell_says_which_words_it_takes() {
    let sandbox = Sandbox::new();
    for words in [&["tell"][..], &["tell", "step"]] {
        sandbox
            .run(words)
            .code(2)
            .stderr_has("flow tell [RUN] STEP TEXT");
    }
    sandbox
        .run(&["tell", "--help"])
        .code(0)
        .stdout_has("STEP is the agent's step");
}

/// The help of `command`, and then of each command inside it.
fn every_help(sandbox: &Sandbox, command: &str) -> Vec<(String, String)> {
    let help = sandbox.sh(&format!("{command} --help"));
    let listed = Regex::new(r"(?m)^  ([a-z]+) ").unwrap();
    let mut all = vec![(command.to_owned(), help.clone())];
    for inner in listed.captures_iter(&help) {
        if &inner[1] != "help" {
            all.extend(every_help(sandbox, &format!("{command} {}", &inner[1])));
        }
    }
    all
}
