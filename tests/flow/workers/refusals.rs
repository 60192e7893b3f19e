//! What is set up wrongly gets a message with the cure, and costs no agent.

use super::fleet::{Fleet, ONE_WRITER, RUN, Temporal, Worker};
use crate::support::Sandbox;
use crate::support::free_address;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};

#[track_caller]
fn assert_both_refuse(address: SocketAddr, variables: &[(&str, &str)], words: [&str; 2]) {
    let project = Sandbox::new().agent("").job(ONE_WRITER).git();
    let project = variables
        .iter()
        .fold(project, |project, (name, value)| project.env(name, value))
        .env("TEMPORAL_ADDRESS", &address.to_string());
    for command in [RUN, &["worker", "--no-sandbox"]] {
        let outcome = project.run(command).code(2);
        outcome
            .stderr_has(words[0])
            .stderr_has(words[1])
            .never_says("dummy-key");
    }
    assert!(project.status_so_far().is_null());
}

#[test]
#[ignore = "needs the feature temporal"]
fn a_server_that_cannot_be_reached() {
    let words = [
        "cannot reach Temporal at 127.0.0.1",
        "temporal server start-dev",
    ];
    assert_both_refuse(free_address(), &[], words);
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_key_for_a_server_without_tls_and_a_namespace_that_it_lacks() {
    let server = Temporal::start(&[]);
    let words = ["cannot reach Temporal", "TEMPORAL_TLS=false"];
    assert_both_refuse(server.address, &[("TEMPORAL_API_KEY", "dummy-key")], words);
    let words = ["has no namespace `other`", "TEMPORAL_NAMESPACE"];
    assert_both_refuse(server.address, &[("TEMPORAL_NAMESPACE", "other")], words);
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_server_with_standalone_activities_off() {
    let server = Temporal::start(&["activity.enableStandalone=false"]);
    let words = ["has standalone activities off", "activity.enableStandalone"];
    assert_both_refuse(server.address, &[], words);
}

/// Temporal's development server asks for no key, so a stand-in refuses it.
#[test]
#[ignore = "needs the feature temporal"]
fn a_bad_key() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            _ = refuse_each_call(client);
        }
    });
    let variables = [("TEMPORAL_API_KEY", "dummy-key"), ("TEMPORAL_TLS", "false")];
    assert_both_refuse(
        address,
        &variables,
        ["does not let flow in: bad key", "TEMPORAL_API_KEY"],
    );
}

/// Just enough HTTP/2 to answer with gRPC's status `Unauthenticated`.
fn refuse_each_call(mut client: TcpStream) -> io::Result<()> {
    const HEADERS: u8 = 1;
    const SETTINGS: u8 = 4;
    const END_OF_HEADERS_AND_STREAM: u8 = 5;
    let fields = [
        (":status", "200"),
        ("content-type", "application/grpc"),
        ("grpc-status", "16"),
        ("grpc-message", "bad key"),
    ];
    let literal = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
    let block = fields
        .map(|(name, value)| [vec![0], literal(name), literal(value)].concat())
        .concat();

    let mut preface = [0; 24];
    client.read_exact(&mut preface)?;
    client.write_all(&[0, 0, 0, SETTINGS, 0, 0, 0, 0, 0])?;
    loop {
        let mut head = [0; 9];
        client.read_exact(&mut head)?;
        let size = u32::from_be_bytes([0, head[0], head[1], head[2]]);
        client.read_exact(&mut vec![0; size as usize])?;
        if head[3] == HEADERS {
            let start = [0, 0, block.len() as u8, HEADERS, END_OF_HEADERS_AND_STREAM];
            client.write_all(&[&start, &head[5..], &block].concat())?;
        }
    }
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_worker_that_lacks_a_provider_a_file_or_the_sandbox() {
    let project = Sandbox::new()
        .bubblewrap()
        .job(ONE_WRITER)
        .file(".gitignore", ".env");
    let fleet = Fleet::new(project, "touch $SANDBOX/asked");
    let project = &fleet.project;
    let mut worker = fleet.worker("one");
    let refusal = format!("the worker {} cannot take it", worker.name());
    project
        .run(&[RUN, &["--provider", "codex"]].concat())
        .code(1)
        .says(&refusal)
        .says("it lacks the provider `codex`. Set that up on the worker");
    project
        .run(&[RUN, &["--sandbox"]].concat())
        .code(1)
        .says("the worker was started with --no-sandbox");
    project.write(".flow/config.toml", "workspace.copy = ['.env']");
    project.write(".env", "a secret");
    project
        .run(RUN)
        .code(1)
        .says("it lacks .env, which `copy` names; put that in FOLDER/project/");
    assert!(!project.exists("../asked"));

    worker.process.kill();
    let machine = fleet.machine("two").file("files/project/.env", "");
    let _worker = Worker::on(machine, &["--files", "files"]);
    project.run(&["resume"]).code(0);
}

#[test]
#[ignore = "needs the feature temporal"]
fn a_worker_without_bubblewrap_must_be_told_to_do_without() {
    Sandbox::new()
        .run(&["worker"])
        .code(2)
        .stderr_has("unless you give --no-sandbox");
}
