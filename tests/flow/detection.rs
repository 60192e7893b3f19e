use crate::support::Sandbox;

#[test]
fn the_built_in_keywords_pick_what_a_person_would() {
    let sandbox = Sandbox::new();
    for (task, playbook) in [
        ("Add a --shout flag", "feature"),
        ("ajouter la gestion des factures", "feature"),
        ("CREER un export", "feature"),
        ("添加导出功能", "feature"),
        ("the app keeps crashing", "fix"),
        ("Fixes for the login", "fix"),
        ("corrigez le calcul", "fix"),
        ("로그인 버그", "fix"),
        ("simplify the parser", "refactor"),
        ("audit the payment module", "review"),
        ("investigate why builds are slow", "research"),
        ("add a full-stack feature for invoices", "full-stack"),
        ("拉团队做这个", "team"),
        ("use a team to add CSV export", "team"),
        ("팀으로 기능 추가", "team"),
        ("add pagination to the REST API", "api"),
        ("implement openspec change add-export", "spec"),
        ("add a currency field across repos", "cross-repo"),
        ("add an endpoint for invoices", "api"),
        ("expose invoices over REST", "api"),
        ("address the review comments", "solo"),
        ("please apply the review feedback", "solo"),
        ("fix the review comments", "fix"),
        ("review the comments in the parser", "review"),
        ("why is this slow?", "research"),
        ("Why does the app crash?", "research"),
        (
            "why does adding a new endpoint fail with a 500 error?",
            "research",
        ),
        ("how does the review of a payment work", "research"),
        ("Why does the app crash? Fix the bug.", "fix"),
        ("address the code review comments", "solo"),
        ("address the reviewer's feedback", "solo"),
        ("address the audit findings", "solo"),
        ("please add a note on why we retry", "feature"),
    ] {
        sandbox
            .run(&["detect", task])
            .code(0)
            .stdout_is(&format!("{playbook}\n"))
            .stderr_has("matched: ");
    }
}

#[test]
fn only_whole_words_match_and_capitals_only_in_capitals() {
    let sandbox = Sandbox::new();
    for task in ["the rest of the address", "rapid prefix debugger"] {
        sandbox
            .run(&["detect", task])
            .code(2)
            .stdout_is("")
            .stderr_has("no playbook's keywords match");
    }
}

#[test]
fn a_tie_is_never_guessed_and_the_first_word_counts_double() {
    let keyed = |word: &str| format!("detect.keywords = ['{word}']\nsteps.a.run = 'touch {word}'");
    let sandbox = Sandbox::new()
        .playbook("wash", &keyed("wash"))
        .playbook("dry", &keyed("dry"));
    sandbox
        .run(&["run", "please wash and dry"])
        .code(2)
        .stderr_has("dry (dry), wash (wash)");
    sandbox
        .run(&["run", "wash and dry"])
        .code(0)
        .stderr_has("wash (matched: wash)");
    assert!(sandbox.exists("wash") && !sandbox.exists("dry"));
}

#[test]
fn a_lone_word_is_a_playbook() {
    Sandbox::new()
        .run(&["run", "featrue"])
        .code(2)
        .stderr_has("did you mean `feature`?");
}

#[test]
fn a_projects_checks_are_discovered() {
    for (file, content, checks) in [
        ("Cargo.toml", "[package]", "cargo test"),
        (
            "package.json",
            r#"{"scripts": {"test": "jest", "lint": "eslint ."}}"#,
            "npm run lint;npm test",
        ),
        (
            "package.json",
            r#"{"scripts": {"test": "echo \"Error: no test specified\""}}"#,
            "",
        ),
        ("pyproject.toml", "[tool.pytest]", "python3 -m pytest"),
        ("go.mod", "", "go vet ./...;go test ./..."),
        (
            "composer.json",
            r#"{"scripts": {"test": "phpunit"}}"#,
            "composer test",
        ),
        ("pom.xml", "", "mvn test"),
        ("build.gradle.kts", "", "gradle test"),
        ("Makefile", "test: all\n", "make test"),
        ("justfile", "check:\n", "just check"),
    ] {
        let sandbox = Sandbox::new()
            .file(file, content)
            .job(r#"steps.a.prompt = "[{{ project.checks | join(';') }}]""#);
        sandbox.run(&["run", "job"]).code(0);
        assert_eq!(
            sandbox.read(sandbox.run_dir().join("a.md")),
            format!("[{checks}]"),
            "{file}"
        );
    }
}
