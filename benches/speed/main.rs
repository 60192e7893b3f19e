//! Prints the figures of docs/benchmarks.md, each with the bound that it should keep. Run it with benches/run.

mod agent_steps;
mod bench;
mod branch_runs;
mod browser;
mod detached;
mod evals;
mod forge;
mod landing;
mod large;
mod logs;
mod processes;
mod proof;
#[path = "../../tests/flow/workers/relay.rs"]
#[expect(dead_code, reason = "only the tests cut the wire")]
mod relay;
mod sandbox;
mod schedule;
mod steps;
mod test_reports;
mod waiting;
mod watch;
mod web;
mod workers;
mod worktrees;

fn main() {
    let benchmarks: &[(&str, fn())] = &[
        ("start", steps::start),
        ("thousand", steps::thousand),
        ("rayspec", steps::beside_rayspec),
        ("scale", steps::scale),
        ("schedule", schedule::random_graphs),
        ("agents", agent_steps::whole_runs),
        ("writers", agent_steps::further_writers),
        ("branch-runs", branch_runs::whole_runs),
        ("worktrees", worktrees::dependencies),
        ("check-tree", worktrees::check_tree),
        ("untouched", large::untouched),
        ("append", large::appended),
        ("append-git", large::appended_with_git),
        ("stop", landing::stop),
        ("logs", logs::short_lines),
        ("ci-log", forge::long_log),
        ("reports", test_reports::large_report),
        ("proof", proof::own_share),
        ("sandbox", sandbox::start),
        ("waiting", waiting::cpu),
        ("waiting-command", waiting::wait_command),
        ("detach", detached::start),
        ("detach-waiting", detached::waiting),
        ("branches", detached::ten_at_once),
        ("watch", watch::looks),
        ("watch-requests", watch::idle_look),
        ("eval", evals::trial),
        ("web", web::live_run),
        ("web-list", web::busy_list),
        ("web-diff", web::diff),
        ("workers", workers::overhead),
        ("workers-fleet", workers::fleet),
    ];
    let names: Vec<&str> = benchmarks.iter().map(|&(name, _)| name).collect();
    let words: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    if let Some(word) = words
        .iter()
        .find(|word| !names.iter().any(|name| name.contains(*word)))
    {
        eprintln!(
            "No benchmark has `{word}` in its name. They are: {}",
            names.join(", ")
        );
        std::process::exit(2);
    }
    println!("| Work | flow | Beside | Ratio | Target | Met |\n|---|---|---|---|---|---|");
    for (name, benchmark) in benchmarks {
        if words.is_empty() || words.iter().any(|word| name.contains(word)) {
            benchmark();
        }
    }
}
