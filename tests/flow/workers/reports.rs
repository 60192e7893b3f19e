//! The run trusts no report.

use super::fleet::{Fleet, RUN};
use super::liar::{Liar, Parcel};
use crate::support::Sandbox;
use serde_json::json;

const PLAYBOOK: &str = "steps.a = { role = 'worker', prompt = 'Go', edit = 'src', accept = { run = 'test -e src/new' } }";

type Lie = fn(&mut Parcel);

fn change_path(result: &mut Parcel, path: &str) {
    result.replace_in_result("\"src/new\"", &json!(path).to_string());
}

const LIES: [(&str, Lie); 14] = [
    ("it changes README, which the step may not", |result| {
        change_path(result, "README")
    }),
    (
        "it changes .flow/config.toml, which the step may not",
        |result| change_path(result, ".flow/config.toml"),
    ),
    ("which is no file of the repo", |result| {
        change_path(result, "src/../../escaped")
    }),
    ("which is no file of the repo", |result| {
        change_path(result, "src/.git/config")
    }),
    ("which is no file of the repo", |result| {
        change_path(result, "/src/new")
    }),
    ("a file in it is damaged", |result| {
        result.item("blobs/").push(b'!')
    }),
    ("it lacks the content of src/new", |result| {
        result.remove("blobs/")
    }),
    ("its .result cannot be read", |result| {
        result.item(".result").truncate(100)
    }),
    ("it holds no result", |result| result.remove(".result")),
    (
        "it names journal.jsonl, which is no file of this attempt",
        |result| result.set("journal.jsonl", ""),
    ),
    ("it names logs/../../../../escaped", |result| {
        result.set("logs/../../../../escaped", "")
    }),
    (
        "it holds an event that is not an attempt's to record",
        |result| {
            result.add_event(json!({"event": "finished", "status": "succeeded"}));
        },
    ),
    ("it speaks for another step", |result| {
        result.replace_in_result(r#""step":"a""#, r#""step":"b""#)
    }),
    ("which is over the limit of 256", |result| {
        let ticket = json!({"digest": "0", "size_of_list": 2, "size": 1u64 << 40});
        result.set(".parts", &ticket.to_string());
    }),
];

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_damaged_oversized_or_overreaching_report_lands_nothing() {
    let fleet = Fleet::new(
        Sandbox::new().job(PLAYBOOK),
        "mkdir src; echo new > src/new",
    );
    let project = &fleet.project;
    let liar = Liar::new(&fleet);
    for (flaw, lie) in LIES {
        let flow = project.spawn(RUN);
        liar.pass_on(|_| {}, lie);
        flow.wait()
            .code(1)
            .says("the report of the worker liar is refused, and nothing of it lands")
            .says(flaw);
        assert_eq!(project.sh("git status --short; find .. -name escaped"), "");
    }

    let flow = project.spawn(RUN);
    liar.pass_on(|_| {}, |_| {});
    flow.wait().code(0);
    assert_eq!(project.read("src/new"), "new\n");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_change_that_is_too_large_to_send_fails_and_says_why() {
    let agent = "mkdir src; dd if=/dev/zero of=src/new bs=1 count=1 seek=260000000";
    let fleet = Fleet::new(Sandbox::new().job(PLAYBOOK), agent);
    let _worker = fleet.worker("one");
    fleet
        .project
        .run(RUN)
        .code(1)
        .says("run this step without --workers");
    assert!(!fleet.project.exists("src"));
}
