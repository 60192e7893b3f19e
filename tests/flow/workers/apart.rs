//! The real Claude Code on workers that share neither a network nor a folder with the run.

use super::fleet::Temporal;
use crate::support::model::{Hold, Model, Move};
use crate::support::{Agent, Background, Sandbox, wait_until};
use crate::teams::PASS;
use serde_json::json;

/// What stands between a worker and all else.
struct Host {
    worker: Background,
    _wires: Vec<Background>,
    machine: Sandbox,
}

/// Starts a script that sees none of the `hidden` folders.
fn start_apart(own: &Sandbox, hidden: &[&Sandbox], flags: &[&str], script: &str) -> Background {
    let mut command = own.command("bwrap");
    command.args(["--dev-bind", "/", "/", "--die-with-parent"]);
    for other in hidden {
        command.arg("--tmpfs").arg(other.path(".."));
    }
    own.start(command.args(flags).args(["sh", "-ec", script]), b"")
}

impl Host {
    /// Its network has nothing but these two ports, each carried in by a socket in its own folder.
    fn start(name: &str, server: &Temporal, model: &Model, project: &Sandbox) -> Self {
        let machine = Sandbox::new()
            .bubblewrap()
            .system_programs(&["setpriv", "socat"])
            .claude(model)
            .file("../home/.ssh/key", "a secret key")
            .script("../bin/peek", "cat ~/.ssh/key")
            .env("TEMPORAL_ADDRESS", &server.address.to_string());
        let (mut wires, mut script) = (Vec::new(), String::new());
        for address in [server.address.to_string(), model.url()] {
            let port = address.rsplit(':').next().unwrap();
            let ends = [
                format!("UNIX-LISTEN:{port},fork"),
                format!("TCP:127.0.0.1:{port}"),
            ];
            wires.push(machine.start(machine.command("socat").args(ends), b""));
            wait_until("the wire is there", || machine.exists(port));
            script += &format!(
                "setpriv --pdeathsig KILL socat TCP-LISTEN:{port},bind=127.0.0.1,fork UNIX-CONNECT:{port} &
                until socat /dev/null TCP:127.0.0.1:{port}; do sleep 0.02; done\n"
            );
        }
        script += "readlink /proc/self/ns/net > network; exec flow worker --slots 1";
        let flags = ["--unshare-net", "--unshare-uts", "--hostname", name];
        let mut worker = start_apart(&machine, &[project], &flags, &script);
        worker.wait_for_stderr("in the sandbox");
        Self {
            worker,
            _wires: wires,
            machine,
        }
    }
}

#[test]
#[ignore = "needs bubblewrap, socat, scripts/install-agents and scripts/install-tools"]
fn workers_on_networks_of_their_own_carry_out_team_in_the_sandbox() {
    let server = Temporal::start(&[]);
    let model = Model::start();
    let project = Sandbox::new()
        .bubblewrap()
        .config(
            "provider = 'claude'\nproject.checks = 'grep good left/file && grep good right/file'",
        )
        .env("TEMPORAL_ADDRESS", &server.address.to_string())
        .git();
    let hosts = ["east", "west"].map(|name| Host::start(name, &server, &model, &project));

    let claude = Agent::Claude;
    let task =
        |id| json!({"id": id, "goal": "Write it", "edit": [id], "accept": ["It is written"]});
    let plan = json!({"strategy": "parallel", "design": "Two files.", "tasks": [task("left"), task("right")]});
    let both_at_work = Hold::default();
    let left = [
        claude
            .shell("peek; mkdir left; echo good > left/file; echo x > stray")
            .held(&both_at_work),
        Move::say("Written."),
    ];
    let right = [
        claude.write("right/file", "bad").held(&both_at_work),
        Move::say("Written."),
    ];
    let integrate = [
        Move::say("All is well."),
        claude.shell("echo good > right/file"),
        Move::say("Mended."),
    ];
    model
        .step("split", [Move::say(&plan.to_string())])
        .when("# You are the judge", [Move::say(PASS)])
        .step("work[left]", left)
        .step("work[right]", right)
        .step("integrate", integrate)
        .when("in step ", [Move::say("Done.")]);

    let hidden = [&hosts[0].machine, &hosts[1].machine];
    let script = "exec flow run team 'Write two files' --workers --answer approval=approve";
    let mut flow = start_apart(&project, &hidden, &[], script);
    flow.wait_until("both parts have a worker", || {
        ["work[left]", "work[right]"]
            .iter()
            .all(|step| !model.requests(step).is_empty())
    });
    both_at_work.release();
    flow.wait().code(0).says("east:").says("west:");

    assert_eq!(
        project.sh("cat left/file right/file; ls"),
        "good\ngood\nleft\nright\n"
    );
    let peeked = &model.requests("work[left]")[1].results[0].text;
    assert!(peeked.contains("No such file"), "{peeked}");
    let briefs = model.last_request("integrate").briefs.len();
    assert_eq!(briefs, 2, "the rework carries on the conversation");
    assert!(project.status()["cost"].as_f64() > Some(0.0));

    let own = project.sh("readlink /proc/self/ns/net");
    let [east, west] = hosts.each_ref().map(|host| host.machine.read("network"));
    assert!(own != east && own != west && east != west);
    assert!(
        hosts
            .iter()
            .all(|host| host.worker.stderr().contains(": passed"))
    );
}
