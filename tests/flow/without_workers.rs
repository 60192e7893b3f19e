//! A build without the feature `temporal`.

use crate::support::Sandbox;

#[test]
fn the_flags_for_workers_say_how_to_get_them() {
    let sandbox = Sandbox::new()
        .agent("touch $SANDBOX/asked")
        .job("steps.a = { role = 'worker', prompt = 'Go' }")
        .git();
    for command in [
        &["run", "job", "--workers"][..],
        &["worker", "--no-sandbox"],
    ] {
        sandbox
            .run(command)
            .code(2)
            .stderr_has("this flow was built without workers")
            .stderr_has("--features temporal");
    }
    assert!(!sandbox.exists("../asked"));
}
