//! A machine that allows no user namespaces, which Codex's sandbox needs.

use super::{one_step, shell_moves};
use crate::support::Sandbox;

const CAUSE: &str = "Codex cannot start its sandbox, which needs user namespaces";

#[test]
#[ignore = "needs bubblewrap and scripts/install-agents"]
fn a_run_is_refused_with_a_cure_that_works() {
    let (model, sandbox) = one_step("never", "['read', 'edit']");
    let sandbox = sandbox.bubblewrap();
    model.step("work", shell_moves(&["touch written"]));
    let flow = |args: &[&str]| {
        let mut command = sandbox.command("bwrap");
        command.args(["--dev-bind", "/", "/", "--unshare-user", "--disable-userns"]);
        sandbox.start(command.arg("flow").args(args), b"").wait()
    };
    sandbox.run(&["doctor"]).code(0);
    let doctor = flow(&["doctor"]).code(1);
    doctor.stdout_has("✗ codex").stdout_has(CAUSE);
    let said = flow(&["run", "job"]).code(2).stderr_has(CAUSE).stderr;
    assert!(!sandbox.exists(".flow/runs"));

    // flow does not ask a program of another name beforehand, so its step says the same.
    sandbox.sh("ln -s codex ../bin/other");
    sandbox.write(".flow/config.toml", "providers.codex.command = 'other'");
    flow(&["run", "job"]).code(1).says(CAUSE);
    assert!(model.requests("work").is_empty());

    let cure = said.split('`').nth(1).unwrap();
    sandbox.write(".flow/config.toml", format!("[providers.codex]\n{cure}"));
    flow(&["doctor"]).code(0);
    flow(&["run", "job"]).code(0);
    assert!(sandbox.exists("written"));
}

#[test]
fn the_doctor_knows_ubuntus_refusal_from_a_version_with_other_arguments() {
    for (said, code) in [
        (
            "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted",
            1,
        ),
        ("bwrap: setting up uid map: Permission denied", 1),
        ("error: unrecognized subcommand", 0),
    ] {
        let script = format!("[ $1 = --version ] && exit; echo '{said}' >&2; exit 1");
        let sandbox = Sandbox::new().script("../bin/codex", &script);
        let doctor = sandbox.run(&["doctor"]).code(code);
        assert_eq!(doctor.stdout.contains(said), code == 1);
    }
}

#[test]
fn the_doctor_tries_its_sandbox_inside_flows() {
    let bubblewrap = "case $* in *--unshare-all*) echo 'No permissions' >&2; exit 1; esac";
    Sandbox::new()
        .stand_in("codex", "")
        .script("../bin/bwrap", bubblewrap)
        .config("sandbox.enabled = true")
        .run(&["doctor"])
        .code(1)
        .stdout_has("Codex cannot start its own sandbox inside flow's");
}
