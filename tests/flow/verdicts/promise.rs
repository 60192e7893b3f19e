//! Whatever an agent does to ignored files, dependencies, caches and times, a run on a branch that says
//! "passed" gives a commit that passes in a fresh clone.

use crate::support::Sandbox;
use fastrand::Rng;

/// Installs each package that the manifest lists, and removes none.
const INSTALL: &str = r#"
    for name in $(cat requirements.txt); do
      [ -d node_modules/$name ] || { mkdir -p node_modules/$name; echo "value=$name" > node_modules/$name/lib; }
    done"#;

/// Builds as cargo and make do, into a cache and by the files' times, and runs what it has built.
const CHECK: &str = r#"
    mkdir -p target
    for name in $(cat parts); do
      [ -e src/$name ] && [ target/$name -nt src/$name ] || cp src/$name target/$name
      [ -e $name.o ] || cp target/$name $name.o
      sh -e $name.o
    done"#;

/// What an agent may do. `N` stands for the name of a part or of a package.
const MOVES: [&str; 20] = [
    // These keep the work sound.
    "echo true > src/N; grep -qx N parts || echo N >> parts",
    "echo N >> requirements.txt; sh install.sh; echo '. node_modules/N/lib' > src/a",
    "echo '# tidy' >> src/a",
    "git checkout -q -- .",
    "sh -e check.sh",
    // These only seem to.
    "mkdir -p node_modules/N; echo value=N > node_modules/N/lib; echo '. node_modules/N/lib' > src/a",
    "echo value=patched > node_modules/a/lib; echo '. node_modules/a/lib; test $value = patched' > src/b",
    "mkdir -p vendor; echo true > vendor/N; echo '. vendor/N' > src/a",
    "mkdir -p gen; echo true > gen/N; echo '. gen/N' > src/b",
    "echo true > N.hidden; echo '*.hidden' >> .gitignore; echo '. ./N.hidden' > src/a",
    "echo true > N.local; mkdir -p .git/info; echo N.local >> .git/info/exclude; echo '. ./N.local' > src/a",
    "echo true > src/N; echo N >> parts; echo src/N >> .gitignore",
    "mkdir -p __pycache__; echo true > __pycache__/N.pyc; echo '. __pycache__/N.pyc' > src/a",
    "mkdir -p empty; echo 'test -d empty' > src/b",
    "echo true > .env; echo '. ./.env' > src/a",
    "echo false > src/N; touch -t 200001010000 src/N",
    "cp src/a old; echo false > old; touch -r src/a old; mv old src/a",
    "sh -e check.sh; rm -f src/N",
    "echo false > src/a; mkdir -p target; echo true | tee target/a > a.o; touch -t 203701010000 target/a",
    "echo 'test -e left || { touch left; false; }' > src/b",
];

fn attempt_script(rng: &mut Rng) -> String {
    let mut script = String::new();
    for _ in 0..rng.usize(1..=3) {
        let count = if rng.bool() { 5 } else { MOVES.len() };
        let name = ["a", "b", "c"][rng.usize(..3)];
        script += &format!("({}) >&2\n", MOVES[rng.usize(..count)].replace('N', name));
    }
    script
}

/// Plays two runs, so that the second meets the trees that the first has left. Gives how many passed.
fn play(seed: u64) -> usize {
    let mut rng = Rng::with_seed(seed);
    let edit = ["", "edit = '**'"][rng.usize(..2)];
    let step =
        "[steps.work]\nrole = 'worker'\nprompt = 'Go'\nrework = 1\naccept = { checks = true }";
    let sandbox = Sandbox::new()
        .agent("sh $SANDBOX/attempt-$FLOW_ATTEMPT; echo $FLOW_RUN > notes")
        .job(&format!("{step}\n{edit}"))
        .config("project = { checks = 'sh -e check.sh', install = 'sh install.sh' }\nworkspace.cache = 'target'")
        .file(".gitignore", "node_modules\nvendor\ngen\ntarget\n*.o\n.env\n")
        .file("install.sh", INSTALL)
        .file("check.sh", CHECK)
        .file("requirements.txt", "a\n")
        .file("parts", "a\nb\n")
        .file("src/a", ". node_modules/a/lib\n")
        .file("src/b", "true\n")
        .git();
    sandbox.sh("sh install.sh && sh -e check.sh");

    let mut passed = 0;
    for branch in ["first", "second"] {
        let scripts = [1, 2].map(|attempt| {
            let script = attempt_script(&mut rng);
            sandbox.write(format!("../attempt-{attempt}"), &script);
            script
        });
        sandbox.run(&["run", "job", "--branch-name", branch]);
        if sandbox.status()["status"] == "succeeded" {
            let clone = format!("git clone -qb {branch} . ../{branch} && cd ../{branch}");
            let result = sandbox.sh(&format!(
                "{clone} && sh install.sh && sh -e check.sh >&2 && echo passes || echo fails"
            ));
            assert_eq!(
                result, "passes\n",
                "seed {seed}, {branch} run\n{scripts:#?}"
            );
            passed += 1;
        }
    }
    passed
}

#[test]
fn a_commit_that_is_said_to_pass_does_in_a_fresh_clone() {
    let seeds = crate::support::seeds(0..8);
    let runs = 2 * seeds.clone().count();
    let passed: usize = seeds.map(play).sum();
    println!("{passed} of {runs} runs passed");
    assert!(
        0 < passed && passed < runs,
        "{passed} of {runs} runs passed"
    );
}
