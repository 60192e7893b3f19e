//! Against a real Gitea.

use super::{CONFIG, MEND, WORK, Watched};
use crate::support::forge::Gitea;
use crate::support::model::{Model, Move};
use crate::support::{Agent, Sandbox, seeds, wait_until};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::time::Duration;

const PLANNED: &str = "steps.plan = { role = 'reader', prompt = '{{ task }}' }
    steps.approval = { needs = 'plan', gate = 'Go on?', show = 'plan' }
    steps.work = { needs = 'approval', role = 'worker', prompt = '{{ task }}', \
        accept = [{ checks = true }, { tests = 'added' }] }";

fn list(value: Value) -> Vec<Value> {
    value.as_array().unwrap().clone()
}

fn bodies(gitea: &Gitea, sandbox: &Sandbox, number: u64) -> Vec<String> {
    let comments = list(gitea.get(sandbox, &format!("issues/{number}/comments")));
    comments
        .iter()
        .map(|it| it["body"].as_str().unwrap().into())
        .collect()
}

/// Opens an issue for each author, and labels none.
fn with_issues(sandbox: Sandbox, config: &str, authors: &[&str]) -> (Sandbox, Gitea) {
    let config = format!("forge.kind = 'gitea'\n{config}");
    let (sandbox, gitea) = Gitea::start(sandbox.config(&config).git());
    gitea.post(
        &sandbox,
        "tester",
        "labels",
        json!({ "name": "flow", "color": "#000000" }),
    );
    for (author, number) in authors.iter().zip(1..) {
        let issue = json!({ "title": format!("Add {number}"), "body": format!("WISH{number}") });
        gitea.post(&sandbox, author, "issues", issue);
    }
    (sandbox, gitea)
}

fn label(gitea: &Gitea, sandbox: &Sandbox, user: &str, number: u64) {
    gitea.post(
        sandbox,
        user,
        &format!("issues/{number}/labels"),
        json!({ "labels": ["flow"] }),
    );
}

#[test]
#[ignore = "needs bubblewrap, scripts/install-agents and scripts/install-tools"]
fn three_labelled_issues_end_as_mergeable_pull_requests_through_comments_alone() {
    let model = Model::start();
    let work = |script: &str| {
        [
            Agent::Claude.shell(script),
            Move::say("REPLY 1: fixed: done"),
        ]
    };
    model
        .step(
            "plan",
            [Move::say("/flow approve\n\nThe plan, for @reviewer.")],
        )
        .when("Say more", work("echo more >> file1"))
        .when("The check lint failed", work("echo tidy >> file2"))
        .step("mend", work("printf '3\\ntheirs\\n' > file3"));
    for n in 1..=3 {
        let script = format!(
            "cat ~/.netrc; echo {n} > file{n}; echo 'grep {n} file{n}' > tests/test_{n}.sh"
        );
        model.when(&format!("WISH{n}"), work(&script));
    }
    let sandbox = Sandbox::new()
        .system_programs(&["bwrap"])
        .claude(&model)
        .job(PLANNED)
        .playbook("mend", MEND);
    let sandbox = sandbox
        .file("check.sh", "for test in tests/*.sh; do sh -e $test; done\n")
        .file("tests/test_0.sh", "true\n");
    let config = format!("project.checks = 'sh -e check.sh'\n{CONFIG}");
    let authors = ["stranger", "reviewer", "reviewer", "stranger", "stranger"];
    let (sandbox, gitea) = with_issues(sandbox, &config, &authors);
    let (sandbox, gitea) = (&sandbox, &gitea);
    let watched = Watched {
        sandbox,
        flags: &[],
    };
    let comment = |user: &str, number: u64, body: &str| {
        gitea.post(
            sandbox,
            user,
            &format!("issues/{number}/comments"),
            json!({ "body": body }),
        );
    };

    let refusal = || sandbox.run(&["watch", "--dry-run"]).code(2);
    sandbox.sh("git config url.https://SECRET@forge.test/.insteadOf other:");
    refusal()
        .stderr_has("`url.*.insteadof`")
        .never_says("SECRET");
    sandbox.sh("git config --remove-section url.https://SECRET@forge.test/");
    let config = sandbox.read(".flow/config.toml");
    sandbox.write(
        ".flow/config.toml",
        format!("sandbox.read = ['~/.netrc']\n{config}"),
    );
    refusal().stderr_has("your login in ~/.netrc");
    sandbox.write(".flow/config.toml", config);

    // Only those with write access can label there, so the stranger has it for a moment.
    gitea.send(
        sandbox,
        "PUT",
        "collaborators/stranger",
        json!({ "permission": "write" }),
    );
    label(gitea, sandbox, "stranger", 4);
    gitea.send(sandbox, "DELETE", "collaborators/stranger", json!({}));
    for number in [1, 2, 3, 5] {
        label(gitea, sandbox, "reviewer", number);
    }
    let labelled = gitea.get(sandbox, "issues/5")["updated_at"].clone();
    wait_until("the edit is in a later second than the label", || {
        gitea.send_as(
            sandbox,
            "stranger",
            "PATCH",
            "issues/5",
            json!({ "body": format!("STALE {}", fastrand::u32(..)) }),
        );
        gitea.get(sandbox, "issues/5")["updated_at"] != labelled
    });
    sandbox
        .run(&["watch", "--dry-run"])
        .code(0)
        .stdout_has("issue 1: would claim it");
    assert!(watched.runs().is_empty());
    watched
        .look()
        .stdout_has("issue 4: wait, since whoever set its label");
    watched.look();
    comment("stranger", 1, "/flow approve STALE");
    gitea.send_as(
        sandbox,
        "stranger",
        "PATCH",
        "issues/1",
        json!({ "body": "STALE" }),
    );
    watched.look().never_says("answer");
    assert_eq!(watched.runs().len(), 3);
    assert!(bodies(gitea, sandbox, 4).is_empty());
    assert!(bodies(gitea, sandbox, 5).concat().contains("set it again"));
    let asked = bodies(gitea, sandbox, 2).concat();
    assert!(
        asked.contains("> /flow approve") && asked.contains("@\u{200b}reviewer"),
        "{asked}"
    );

    for (user, number) in [("reviewer", 1), ("tester", 2), ("reviewer", 3)] {
        comment(user, number, "/flow approve");
    }
    watched.look();
    let pulls = list(gitea.get(sandbox, "pulls"));
    let [first, second, third] = [1, 2, 3].map(|issue| {
        let closes = |it: &&Value| it["body"].to_string().contains(&format!("Closes #{issue}"));
        let pull = pulls.iter().find(closes).unwrap();
        assert!(
            pull["body"].to_string().contains("Proven"),
            "{}",
            pull["body"]
        );
        pull
    });
    let number = |pull: &Value| pull["number"].as_u64().unwrap();
    let review = |pull, event: &str, body: &str| {
        let path = format!("pulls/{}/reviews", number(pull));
        gitea.post(
            sandbox,
            "reviewer",
            &path,
            json!({ "event": event, "body": body }),
        );
    };
    review(first, "REQUEST_CHANGES", "Say more");
    comment("stranger", number(first), "/flow STALE");
    let status = format!("statuses/{}", second["head"]["sha"].as_str().unwrap());
    gitea.post(
        sandbox,
        "tester",
        &status,
        json!({ "state": "failure", "context": "lint" }),
    );
    sandbox.sh(
        "url=$(git remote get-url origin); git clone -q $url ../other; cd ../other
        echo theirs > file3; git add .; git commit -qm Theirs; git push -q",
    );
    watched.look().never_says("start");
    watched.look();
    assert_eq!(watched.runs().len(), 6);
    wait_until("Gitea has taken in the pushes", || {
        let head =
            |pull| gitea.get(sandbox, &format!("pulls/{}", number(pull)))["head"]["sha"].clone();
        pulls.iter().all(|pull| head(pull) != pull["head"]["sha"])
    });
    review(third, "APPROVED", "LGTM");
    watched.look();
    watched.look().never_says("start").never_says("post");
    let merged = sandbox.sh("cd ../other; git fetch -q
        for branch in $(git branch -r --list 'origin/flow/*'); do git merge -q --no-edit $branch > /dev/null; done
        sh -e check.sh > /dev/null; cat file1 file2 file3");
    assert_eq!(merged, "1\nmore\n2\ntidy\n3\ntheirs\n");
    assert!(!model.has_heard("STALE") && !model.has_heard("dummy-password"));
    assert!(
        !sandbox
            .sh("cat .flow/runs/*/logs/from-forge-*")
            .contains("STALE")
    );

    gitea.send(
        sandbox,
        "PATCH",
        &format!("pulls/{}", number(second)),
        json!({ "state": "closed" }),
    );
    watched
        .look()
        .stdout_has("issue 2: record its pull request as closed");
    sandbox
        .run(&["runs", "--all"])
        .stdout_has("Pull requests: 0 merged, 1 closed, 2 open");
    // Only this test has costs, and Gitea merges no draft, so flow's note of the state is changed.
    sandbox.sh("printf merged | tee ../home/.local/state/flow/pull-requests/*");
    let runs = watched.runs();
    let its = runs
        .iter()
        .filter(|it| it["branch"]["name"] == second["head"]["ref"]);
    let costs = Vec::from_iter(its.map(|it| it["cost"].as_f64().unwrap()));
    let cost: f64 = costs.iter().sum();
    assert!(costs.len() == 2 && cost > 0.0, "{runs:?}");
    let all = sandbox.run(&["runs", "--all", "--json"]).json();
    let each = all["pull_requests"]["cost_per_merged"].as_f64().unwrap();
    assert!((each - cost).abs() < 1e-9, "{all}");
    sandbox
        .run(&["runs", "--all"])
        .stdout_has(" for each merged one");
    sandbox.run(&["clean", "--yes"]).code(0);
    watched.look().never_says("start");
    let said = bodies(gitea, sandbox, 2);
    assert!(
        said.len() == 3 && said[0].contains("pull request is closed"),
        "{said:#?}"
    );
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn two_watchers_that_are_killed_again_and_again_do_nothing_twice() {
    for seed in seeds(0..1) {
        let sandbox = Sandbox::new()
            .agent("echo $FLOW_RUN >> $SANDBOX/starts; echo x > $FLOW_RUN; echo Done.");
        let config = format!("{CONFIG}every = '200ms'\n");
        let (sandbox, gitea) = with_issues(
            sandbox.job(WORK).playbook("mend", MEND),
            &config,
            &["reviewer"; 3],
        );
        sandbox.sh("git clone -q $(git remote get-url origin) ../second; cp -R .flow ../second");
        (1..=3).for_each(|number| label(&gitea, &sandbox, "reviewer", number));
        let start = |checkout| sandbox.spawn(&["-C", checkout, "watch", "--no-sandbox"]);
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..8 {
            let watchers = [".", "../second"].map(start);
            for mut watcher in watchers {
                std::thread::sleep(Duration::from_millis(random.u64(..600)));
                assert!(watcher.kill(), "{}", watcher.stderr());
            }
        }
        let [mut first, mut second] = [".", "../second"].map(start);
        second.wait_for_stderr("Watching");
        let other = sandbox.run(&["-C", "../second", "watch", "--no-sandbox"]);
        other.code(2).stderr_has("another `flow watch`");
        for number in 1..=3 {
            first.wait_until("the issue names its pull request", || {
                let said = bodies(&gitea, &sandbox, number).concat();
                assert!(
                    second.is_running() && !said.contains("/flow retry"),
                    "{said}{}",
                    second.stderr()
                );
                said.contains("succeeded")
            });
            let said = bodies(&gitea, &sandbox, number);
            assert!(said.len() == 1 && said[0].contains("/pulls/"), "{said:#?}");
        }
        let pulls = list(gitea.get(&sandbox, "pulls"));
        let titles = BTreeSet::from_iter(pulls.iter().map(|it| it["title"].to_string()));
        assert_eq!((pulls.len(), titles.len()), (3, 3));
        assert_eq!(sandbox.read("../starts").lines().count(), 3);
    }
}
