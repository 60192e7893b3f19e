//! A check that may have failed by chance is run again.

use super::{PLACES, Place, take_runs};

#[test]
fn a_flaky_check_passes_and_is_named() {
    // It fails the first time that it sees the work.
    let check = "if [ -e a ] && mkdir $SANDBOX/failed; then exit 1; fi";
    for place in PLACES {
        let sandbox = place.project("", "touch a", check).git();
        let flaky = "it is flaky: it failed once, and then passed twice";
        place.run(&sandbox).code(0).stdout_has(flaky);
        assert_eq!(sandbox.steps(), "work:done");
        assert_eq!(take_runs(&sandbox), 4, "{place:?}");
    }
}

#[test]
fn a_check_that_only_passes_on_what_its_own_failure_left_is_not_flaky() {
    let check = "if [ -e a ] && mkdir made; then exit 1; fi";
    for place in PLACES {
        let sandbox = place.project("rework = 0", "touch a", check).git();
        place.run(&sandbox).code(1).never_says("flaky");
    }
}

#[test]
#[ignore = "needs perl"]
fn checks_of_two_runs_that_want_one_port_both_pass() {
    let port = crate::support::free_address().port();
    // Whichever check gets the port first keeps it until the other has been refused.
    let serve = format!(
        r#"use IO::Socket::INET;
        my $port = IO::Socket::INET->new(LocalAddr => "127.0.0.1:{port}", Listen => 1);
        system($port ? "await refused" : "touch $ENV{{SANDBOX}}/refused");
        exit !$port;"#
    );
    let check = "if [ -e a ]; then perl serve.pl; fi";
    let sandbox = Place::Branch.project("rework = 0", "echo $FLOW_RUN > a", check);
    let sandbox = sandbox
        .system_programs(&["perl"])
        .file("serve.pl", serve)
        .git();
    let runs = ["one", "two"].map(|name| sandbox.spawn(&["run", "job", "--branch-name", name]));
    for run in runs {
        run.wait().code(0).never_says("flaky");
    }
    assert!(sandbox.exists("../refused"));
}

#[test]
fn the_pull_request_names_a_flaky_check_and_no_routine_evidence() {
    let job = Place::Branch.job("");
    let sandbox = Place::Branch
        .project(
            "",
            "touch a",
            "if [ -e a ] && mkdir $SANDBOX/failed; then exit 1; fi",
        )
        .job(&format!(
            "pull_request = '{{% include \"common/pull-request.md\" %}}'\n{job}"
        ))
        .forge("project.checks = ['sh -e check.sh', 'true']");
    sandbox.run(&["run", "job", "Work", "--pr"]).code(0);
    let body = sandbox.pull_requests("project").remove(0).body;
    let criteria = "- **passed**: `sh -e check.sh` passes (`work`): it is flaky: it failed once, \
        and then passed twice\n- **passed**: `true` passes (`work`)\n";
    assert!(body.contains(criteria), "{body}");
}
