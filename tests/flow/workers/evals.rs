use super::fleet::{Fleet, Worker};
use crate::support::Sandbox;

#[test]
#[ignore = "needs scripts/install-tools"]
fn an_eval_sends_its_trials_to_workers_and_keeps_the_server_from_its_checks() {
    let project = Sandbox::new()
        .config("project.checks = 'env >> $SANDBOX/variables; for test in tests/*; do sh $test || exit; done'")
        .job("steps.a = { role = 'worker', prompt = '{{ task }}' }")
        .file("tests/old.sh", "true");
    let fleet = Fleet::new(project, "echo mended > part");
    let project = &fleet.project;
    project.sh("echo mended > part; echo 'grep mended part' > tests/new.sh; git add .; git commit -qm 'Mend the part'");
    project.run(&["eval", "mine"]).code(0);
    project.write("../variables", "");
    let _worker = Worker::on(fleet.machine("one"), &["--queue", "evals"]);

    let eval = "eval run --against job --repeat 2 --workers --queue evals --yes --json";
    let scores = project.run(&Vec::from_iter(eval.split(' '))).code(0).json();
    assert_eq!(scores["contenders"][0]["resolved"], 2);
    assert!(!project.exists("../ran-at-home"));
    let variables = project.read("../variables");
    assert!(
        variables.contains("HOME=") && !variables.contains("TEMPORAL_"),
        "{variables}"
    );
}
