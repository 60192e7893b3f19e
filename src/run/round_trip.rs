//! An attempt is a value: it works from JSON alone, in other folders than its run's, with no run
//! there.

use super::start::stages::ReadyRun;
use super::{Frontend, Launch, Options, block_on};
use crate::attempt::{self, Control, Host, Sink, Workspaces};
use crate::config::{Config, Project};
use crate::engine::{Action, Situation};
use crate::folder::RunFolder;
use crate::model::{
    Event, Outcome, Places, Report, Request, Ruling, RunStatus, ScriptedReply, Source,
};
use crate::playbook::{self, Library};
use crate::process::{Launcher, Pool};
use crate::provider::Registry;
use crate::provider::scripted::Script;
use crate::resolve::{self, Resolver};
use anyhow::Result;
use std::cell::RefCell;
use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::rc::Rc;

const PLAYBOOK: &str = r#"
roles.writer = { provider = "claude", tools = ["read", "edit"] }
steps.plan.prompt = "Greet {{ task }}"

[steps.write]
role = "writer"
needs = "plan"
prompt = "{{ steps.plan.text }}, as {{ steps.plan.file }} says, in {{ project.root }}"
schema = { type = "object", required = ["file"] }
accept = [
  { file = "{{ data.file }}", contains = "^Hello" },
  { expr = "changed == ['greeting']" },
  { judge = "{{ data.file }} is polite" },
]
"#;

#[derive(Default)]
struct Events(RefCell<Vec<String>>);

impl Sink for Events {
    fn record(&self, event: Event) -> Result<()> {
        self.0.borrow_mut().push(serde_json::to_string(&event)?);
        Ok(())
    }

    fn activity(&self, _: Option<&str>) {}
}

/// Makes a second host, whose scripted agent gets the greeting wrong at first.
fn other_machine(dir: &Path) -> Host {
    let line = |answer: &str, greeting: Option<&str>| ScriptedReply {
        answer: answer.into(),
        edits: greeting
            .map(|text| ("greeting".into(), Some(text.into())))
            .into_iter()
            .collect(),
        ..ScriptedReply::default()
    };
    let answer = r#"{"file": "greeting"}"#;
    let lines = [
        (
            ("write".into(), false),
            vec![line(answer, Some("Hi")), line(answer, Some("Hello"))],
        ),
        (
            ("write".into(), true),
            vec![line(r#"{"pass": true, "reason": "It is"}"#, None)],
        ),
    ];
    let script = Script {
        replies: lines.into(),
        ..Script::default()
    };
    let places = Places {
        run: dir.join("run"),
        project: dir.join("project"),
        repos: Default::default(),
        trees: Default::default(),
    };
    fs::create_dir(&places.run).unwrap();
    fs::create_dir(&places.project).unwrap();
    let providers = Registry::new(&places.project, [], Some(script));
    Host::new(
        Workspaces::new(
            RunFolder {
                dir: places.run.clone(),
            },
            places,
        ),
        Rc::new(providers),
    )
}

/// Gives the attempt's events and its report, as JSON.
fn carry_out(host: &Host, request: &str) -> Result<(Vec<String>, String)> {
    let request: Request = serde_json::from_str(request)?;
    let events = Events::default();
    let (launcher, _never_cancelled) = Launcher::new(Rc::new(Pool::new("test".into())));
    let control = Control {
        launcher,
        budget_is_spent: Rc::default(),
        share: None,
        agent_slot: None,
        serve_team_call: None,
    };
    let report = block_on(async { Ok(attempt::run(&request, host, &events, control).await) })?;
    Ok((events.0.take(), serde_json::to_string(&report)?))
}

#[test]
fn an_attempt_works_from_json_alone_in_other_folders() -> Result<()> {
    let here = tempfile::tempdir()?;
    let there = tempfile::tempdir()?;
    let names_a_folder = |json: &str| {
        [&here, &there]
            .iter()
            .any(|dir| json.contains(&*dir.path().to_string_lossy()))
    };
    let host = other_machine(there.path());

    let project = Project {
        cwd: here.path().into(),
        root: here.path().into(),
        user: None,
        former_clones: Default::default(),
    };
    let source = Source::new(&here.path().join("job.toml"), here.path(), PLAYBOOK.into());
    let loaded = playbook::load(&Library::new(&project)?, &Config::default(), &source)?;
    let launch = Launch::new(
        &project,
        loaded,
        Config::default(),
        "the world".into(),
        &Options::default(),
        &Frontend::default(),
    )?;
    let claimed = ReadyRun::scripted(launch, String::new()).begin()?;
    let (launch, mut journal) = (claimed.launch, claimed.journal);

    let mut reports = Vec::new();
    let status = loop {
        let resolver = Resolver::new(&launch.definition, &journal.state);
        let step = match journal.state.next(Situation {
            now: jiff::Timestamp::now(),
            attended: false,
        }) {
            Some(Action::Finish(status)) => break status,
            Some(Action::Start(step)) => step,
            Some(Action::Prepare(step)) => {
                journal.record(resolve::prepare(resolver, step)?.remove(0))?;
                continue;
            }
            action => panic!("{action:?}"),
        };
        let id = journal.state[step].id().to_owned();
        journal.record(Event::Started {
            step: id.clone(),
            attempt: journal.state[step].next_attempt(),
        })?;
        let request = resolve::request(
            Resolver::new(&launch.definition, &journal.state),
            step,
            &HashSet::new(),
        )?;
        let request = serde_json::to_string(&request)?;
        let (events, report) = carry_out(&host, &request)?;
        assert!(!names_a_folder(&request), "{request}");
        assert!(!names_a_folder(&report), "{report}");

        let report: Report = serde_json::from_str(&report)?;
        let file = &report.answer.as_ref().unwrap().file;
        fs::copy(host.workspaces.folder.path(file), launch.run.path(file))?;
        for event in events {
            journal.record(serde_json::from_str(&event)?)?;
        }
        let Report {
            outcome,
            answer,
            verdicts,
            ..
        } = report.clone();
        journal.record(Event::Ended {
            step: id,
            outcome,
            answer,
            verdicts,
        })?;
        reports.push(report);
    };

    assert_eq!(status, RunStatus::Succeeded);
    assert!(matches!(reports[1].outcome, Outcome::Missed { .. }));
    let verdicts: Vec<_> = reports[2]
        .verdicts
        .iter()
        .map(|verdict| (verdict.criterion.as_str(), verdict.result))
        .collect();
    assert_eq!(
        verdicts,
        [
            ("greeting exists and matches /^Hello/", Ruling::Passed),
            ("`changed == ['greeting']`", Ruling::Passed),
            ("greeting is polite", Ruling::Passed),
        ]
    );
    let brief = fs::read_to_string(host.workspaces.folder.path("logs/write.2.brief.md"))?;
    let there = there.path().display();
    assert!(
        brief.contains(&format!(
            "Greet the world, as {there}/run/plan.md says, in {there}/project\n"
        )),
        "{brief}"
    );
    assert!(
        brief.contains("Not met: greeting exists and matches /^Hello/"),
        "{brief}"
    );
    assert_eq!(
        journal.state.changes.paths(),
        ["greeting".to_owned()].into()
    );
    assert!(!here.path().join("greeting").exists());
    Ok(())
}
