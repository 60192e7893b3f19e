//! What a failed check's log costs a follow-up.

use crate::bench::{Bench, row};

const CONFIG: &str = r#"
provider = 'script'
providers.script.command = ['sh', '-c', 'cat > "$HOME/brief"']
[forge]
log = 'yes "error: test_rows failed after a long wait" | head -c 100000000'
review = 'cat "$HOME/review.json"'
"#;
const REVIEW: &str = r#"{"title": "Rows", "url": "", "open": true, "fork": false, "branch": "topic",
    "base": "main", "failed_checks": [{"name": "test", "log": "1"}]}"#;
const PLAYBOOK: &str = "roles.r = {}\nsteps.a = { role = 'r', prompt = '{{ task }}' }\n\
    steps.hold = { gate = 'Go?', needs = 'a' }";

pub fn long_log() {
    let bench = Bench::new();
    bench.write(".flow/config.toml", CONFIG);
    bench.write("job.toml", PLAYBOOK);
    bench.write("../review.json", REVIEW);
    bench.commit();
    bench.sh("git config user.name b; git config user.email b@localhost
        git init -q --bare ../origin.git; git remote add origin ../origin.git
        git push -q origin HEAD:refs/heads/main HEAD:refs/heads/topic");
    let megabytes = bench.run_until("asked", &["--from-pr", "1"]).megabytes();
    let work = "Peak memory of a follow-up with a CI log of 100 MB";
    row(
        [work, &format!("{megabytes:.1} MB"), "", "", "under 50 MB"],
        megabytes < 50.0,
    );
    let brief = std::fs::read_to_string(bench.path("../brief")).unwrap();
    let quoted = brief.lines().filter(|line| line.starts_with('>'));
    let bytes: usize = quoted.map(|line| line.len() + 1).sum();
    let size = format!("{:.1} KB", bytes as f64 / 1e3);
    row(
        [
            "That log's part of the brief",
            &size,
            "",
            "",
            "at most 16 KB",
        ],
        bytes <= 16_000,
    );
}
