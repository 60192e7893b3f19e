//! A remote attempt does what a local one does.

use super::fleet::{Fleet, ONE_WRITER, RUN, Worker};
use super::relay::Relay;
use crate::support::Sandbox;
use indoc::indoc;

fn noise(seed: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_worker_is_checked_reworked_and_kept_in_scope_and_its_work_lands() {
    let playbook = indoc! {"
        steps.plan = { role = 'reader', prompt = 'Plan' }
        steps.approval = { gate = 'Go on?', needs = 'plan' }
        [steps.build]
        role = 'worker'
        needs = ['plan', 'approval']
        prompt = 'Build {{ steps.plan.text }}'
        edit = 'src'
        accept = [{ run = 'echo it is not good; grep -q good src/new' }, { judge = 'It reads well' }]
        [steps.tidy]
        run = 'echo $WORKER > src/tidied'
        needs = 'build'
        edit = 'src'
    "};
    let agent = indoc! {r#"
        [ -z "$FLOW_JUDGE" ] || { echo '{"pass": true, "reason": "Read it"}'; exit; }
        case $FLOW_STEP.$FLOW_ATTEMPT in
          plan.*) echo the bridge ;;
          build.1) echo bad > src/new; rm src/old; ln -s new src/link; echo x > stray ;;
          build.2) sed -i.bak s/bad/good/ src/new; rm src/new.bak; chmod +x src/new ;;
        esac
    "#};
    let fleet = Fleet::new(Sandbox::new().job(playbook).file("src/old", "old"), agent);
    let worker = fleet.worker("one");
    let project = &fleet.project;

    project
        .run(RUN)
        .code(3)
        .says("the queue `flow` at 127.0.0.1");
    project
        .run(&["resume", "--answer", "approval=approve"])
        .code(0)
        .says(&worker.name());
    assert_eq!(
        project.steps(),
        "plan:done approval:done build:done×2 tidy:done"
    );
    assert_eq!(
        project.sh("git status --short; test -x src/new; cat src/link"),
        " D src/old\n?? src/link\n?? src/new\n?? src/tidied\ngood\n"
    );
    assert!(!project.exists("../ran-at-home"));
    assert!(
        project
            .read("../build.1.brief")
            .contains("Build the bridge")
    );
    assert!(project.read("../build.2.brief").contains("it is not good"));
    assert_eq!(project.status()["steps"]["build"]["worker"], worker.name());
    project.run(&["logs", "plan"]).code(0).says("the bridge");
    project.run(&["undo"]).code(0);
    assert_eq!(project.sh("git status --short"), "");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_worker_gets_a_dirty_tree_and_no_ignored_file_or_variable() {
    let project = Sandbox::new()
        .job(ONE_WRITER)
        .file(".gitignore", ".env\n")
        .file("tracked", "old\n")
        .env("DEPLOY_TOKEN", "the run's secret");
    let fleet = Fleet::new(
        project,
        "cat tracked notes .env > out; env > $SANDBOX/variables; true",
    );
    let project = &fleet.project;
    project.sh("echo edited > tracked; echo untracked > notes; echo secret > .env");
    let _worker = fleet.worker("one");

    let outcome = project.run(RUN).code(0);
    assert_eq!(project.read("out"), "edited\nuntracked\n");
    let mut lines = outcome.stderr.lines();
    let listed = lines.find(|line| line.contains("they also get")).unwrap();
    assert!(listed.ends_with(" notes"), "{listed}");
    let variables = project.read("../variables");
    assert!(variables.contains("WORKER=one"), "{variables}");
    assert!(
        !variables.contains("DEPLOY_TOKEN") && !variables.contains("TEMPORAL_"),
        "{variables}"
    );
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_command_that_stays_with_the_run_gets_none_of_temporals_variables() {
    let fleet = Fleet::new(
        Sandbox::new().job("steps.a.run = 'env > $SANDBOX/variables'"),
        "",
    );
    fleet.project.run(RUN).code(0);
    assert!(!fleet.project.read("../variables").contains("TEMPORAL_"));
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_worker_installs_dependencies_once_and_has_its_own_copy_files() {
    let project = Sandbox::new()
        .job(ONE_WRITER)
        .config("project.install = 'mkdir -p node_modules; echo installed > node_modules/dep; pwd >> $SANDBOX/installs'\nworkspace.copy = ['.env']")
        .file(".gitignore", ".env\nnode_modules\n")
        .file("package.json", "{}")
        .file(".env", "the run's\n");
    let fleet = Fleet::new(project, "cat .env node_modules/dep >> out");
    let machine = fleet
        .machine("one")
        .file("files/project/.env", "the worker's\n");
    let _worker = Worker::on(machine, &["--files", "files"]);
    for _ in 0..2 {
        fleet.project.run(RUN).code(0);
    }
    assert_eq!(
        fleet.project.read("out"),
        "the worker's\ninstalled\n".repeat(2)
    );
    let installs = fleet.project.read("../installs");
    assert_eq!(installs.lines().count(), 1, "{installs}");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_repo_travels_once_in_parts_and_then_only_its_changes_do() {
    let project = Sandbox::new()
        .job("steps.a = { role = 'worker', prompt = 'Go' }")
        .file("large", noise(1, 5 << 20));
    let agent = "if [ -e copy ]; then for n in $(seq 10); do echo more >> small$n; done; else cp large copy; echo >> copy; fi";
    let fleet = Fleet::new(project, agent);
    let relay = Relay::to(fleet.server.address);
    let machine = fleet
        .machine("one")
        .env("TEMPORAL_ADDRESS", &relay.address.to_string());
    let _worker = Worker::on(machine, &[]);
    let project = &fleet.project;

    project.run(RUN).code(0);
    project.sh("echo | cat large - | cmp - copy; git add .; git commit -qm Copy");
    // This one brings the worker up to the new commit.
    project.run(RUN).code(0);
    let before = relay.bytes_carried();
    assert!(before > 10 << 20, "{before}");
    project.run(RUN).code(0);
    assert_eq!(project.read("small10"), "more\nmore\n");
    let carried = relay.bytes_carried() - before;
    assert!(carried < 50_000, "{carried}");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_queue_keeps_runs_to_its_own_workers() {
    let fleet = Fleet::new(Sandbox::new().job(ONE_WRITER), "echo $WORKER >> out");
    let _usual = fleet.worker("usual");
    let _large = Worker::on(fleet.machine("large"), &["--queue", "large"]);
    fleet
        .project
        .run(&[RUN, &["--queue", "large"]].concat())
        .code(0);
    fleet.project.run(RUN).code(0);
    assert_eq!(fleet.project.read("out"), "large\nusual\n");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_branch_run_commits_a_contest_among_workers() {
    let playbook = indoc! {"
        [steps.a]
        role = 'worker'
        prompt = 'Go'
        for_each = [{ id = 'good' }, { id = 'poor' }]
        accept = { run = 'grep -q good out' }
        rework = 0
        pick = 'first'
    "};
    let fleet = Fleet::new(Sandbox::new().job(playbook), "echo $FLOW_STEP > out");
    let _workers = ["one", "two"].map(|name| fleet.worker(name));
    let project = &fleet.project;
    project
        .run(&[RUN, &["--branch-name", "topic"]].concat())
        .code(0);
    assert_eq!(
        project.sh("git show topic:out; git status --short"),
        "a[good]\n"
    );
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_worker_gets_only_what_a_sparse_partial_clone_has() {
    let project = Sandbox::new().job(ONE_WRITER).file("far/file", "far\n");
    let fleet = Fleet::new(
        project,
        "seen=$(git status --short; find . -name far); echo \"saw $seen\" > out",
    );
    let _worker = fleet.worker("one");
    let project = &fleet.project;
    project.sh("git clone -q --bare --config uploadpack.allowFilter=true . ../origin; rm -rf .git far
        git clone -q --no-checkout --filter=blob:none file://$SANDBOX/origin ../clone; mv ../clone/.git .
        git config core.sparseCheckout true; printf '/*\\n!/far/\\n' > .git/info/sparse-checkout; git reset -q --hard");
    project
        .run(&[RUN, &["--branch-name", "topic"]].concat())
        .code(0);
    let made = "git diff-tree -r --name-only main topic; git show topic:out";
    assert_eq!(project.sh(made), "out\nsaw \n");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn the_log_and_the_worker_show_while_an_attempt_runs() {
    let fleet = Fleet::new(
        Sandbox::new().job(ONE_WRITER),
        "echo thinking hard >&2; touch $SANDBOX/started; await go",
    );
    let worker = fleet.worker("one");
    let project = &fleet.project;
    let mut flow = fleet.run_until_started();
    flow.wait_until("the log has come", || {
        project.run(&["logs", "a"]).stdout.contains("thinking hard")
    });
    project.run(&["status"]).says(&worker.name());
    project.write("../go", "");
    flow.wait().code(0);
    let log = project.run(&["logs", "a"]).stdout;
    assert_eq!(log.matches("thinking hard").count(), 1, "{log}");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn migrate_has_workers_change_repos_that_are_given_by_url() {
    let names = ["api", "billing", "web"];
    let config = names.map(|name| {
        format!("repos.{name} = {{ url = '../{name}', checks = 'grep new logger' }}\n")
    });
    let fleet = Fleet::new(
        Sandbox::new().config(&config.concat()),
        "echo new >> logger; echo Done",
    );
    let project = &fleet.project;
    for name in names {
        project.sh(&format!("git init -q ../{name}; cd ../{name}; echo {name} > logger; git add .; git commit -qm Start"));
    }
    let _workers = ["one", "two"].map(|name| fleet.worker(name));
    let run = "run migrate Change --workers --branch-name topic --answer approval=approve";
    project.run(&Vec::from_iter(run.split(' '))).code(0);
    assert_eq!(fleet.events("taken").len(), 3);
    let loggers = "for head in $(find ~/.cache/flow/clones -name HEAD -not -path '*/logs/*' -not -path '*/refs/*'); do
        git --git-dir $(dirname $head) show topic:logger | xargs; done | sort";
    assert_eq!(project.sh(loggers), "api new\nbilling new\nweb new\n");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn the_blueprint_says_that_team_tools_are_off() {
    let project = Sandbox::new()
        .stand_in("claude", "")
        .config("provider = 'claude'")
        .job("steps.a = { role = 'reader', prompt = 'Go', swarm = true }");
    let fleet = Fleet::new(project, "");
    let blueprint = |run: &[&str]| fleet.project.run(&[run, &["--dry-run"]].concat()).code(0);
    blueprint(RUN).stdout_has("team tools");
    blueprint(&["run", "job"]).never_says("team tools");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_profile_names_the_server() {
    let mut fleet = Fleet::new(Sandbox::new().job(ONE_WRITER), "echo $WORKER > out");
    let profiles = format!("[profile.fleet]\naddress = '{}'", fleet.server.address);
    let with_profile = |machine: Sandbox| {
        let path = machine.path("../profiles.toml").display().to_string();
        machine
            .file(&path, &profiles)
            .without_env("TEMPORAL_ADDRESS")
            .env("TEMPORAL_CONFIG_FILE", &path)
            .env("TEMPORAL_PROFILE", "fleet")
    };
    let _worker = Worker::on(with_profile(fleet.machine("one")), &[]);
    fleet.project = with_profile(fleet.project);
    fleet.project.run(RUN).code(0);
    assert_eq!(fleet.project.read("out"), "one\n");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn what_only_the_users_machine_ignores_stays_out_of_the_commit() {
    let project = Sandbox::new()
        .job("steps.a = { role = 'worker', prompt = 'Go' }")
        .file("../home/.config/git/ignore", "notes")
        .file("../home/ignored", "*.pem");
    let fleet = Fleet::new(project, "touch out notes key.pem local");
    let project = &fleet.project;
    let _worker = fleet.worker("first");
    let committed = |branch: &str| {
        project
            .run(&[RUN, &["--branch-name", branch]].concat())
            .code(0);
        project.sh(&format!("git diff --name-only main {branch} | xargs"))
    };
    project.write(".git/info/exclude", "/local\n");
    assert_eq!(committed("one"), "key.pem out\n");
    project.sh("git config --global core.excludesFile '~/ignored'");
    assert_eq!(committed("two"), "notes out\n");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_stray_file_and_a_check_that_leans_on_an_ignored_one_go_back_to_the_agent() {
    let project = Sandbox::new()
        .job("steps.a = { role = 'worker', prompt = 'Go', accept.checks = true }")
        .config("project.checks = 'sh -e code'")
        .file("code", "true")
        .file(".gitignore", "vendor");
    let agent = "case $FLOW_ATTEMPT in
        1) mkdir vendor; touch vendor/a; echo cat vendor/a > code ;;
        2) echo : > code; touch code.orig ;;
        3) rm code.orig ;;
        esac";
    let fleet = Fleet::new(project, agent);
    let _worker = fleet.worker("first");
    let project = &fleet.project;
    project
        .run(&[RUN, &["--branch-name", "work"]].concat())
        .code(0)
        .stdout_has("without your changes to vendor/a")
        .stdout_has("code.orig is a stray file");
    assert_eq!(project.steps(), "a:done×3");
    assert_eq!(project.sh("git diff --name-only main work"), "code\n");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_commit_message_has_no_path_of_the_workers() {
    let project = Sandbox::new().job(
        "commit = '{{ steps.a.text }}'
        steps.a = { role = 'worker', prompt = 'Go' }",
    );
    let agent =
        r#"touch out; echo "See $PWD/out and $FLOW_RUN_DIR/a.md in $PWD, not src/flow/worker/x""#;
    let fleet = Fleet::new(project, agent);
    let _worker = fleet.worker("first");
    let project = &fleet.project;
    project
        .run(&[RUN, &["--branch-name", "one"]].concat())
        .code(0);
    assert_eq!(
        project.sh("git log -1 --format=%s one"),
        "See out and a.md in ., not src/flow/worker/x\n"
    );
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn an_agent_and_its_checks_have_the_same_ports_on_a_worker() {
    let project = Sandbox::new()
        .job("steps.work = { role = 'worker', prompt = 'Go', accept.checks = true }")
        .config("project.checks = ['echo $WORKER $FLOW_PORT >> $SANDBOX/checked']");
    let fleet = Fleet::new(project, "echo $FLOW_PORT > port");
    let _worker = fleet.worker("one");
    fleet.project.run(RUN).code(0);
    let port: u16 = fleet.project.read("port").trim().parse().unwrap();
    let checked = fleet.project.read("../checked");
    assert!(checked.contains(&format!("one {port}\n")), "{checked}");
}
