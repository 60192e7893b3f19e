//! Prints the table of docs/benchmarks.md. Run it with benches/run.

mod bench;
mod schedule;
mod steps;
mod waiting;
mod writers;

fn main() {
    let benchmarks: [(&str, fn()); 7] = [
        ("start", steps::start),
        ("thousand", steps::thousand),
        ("rayspec", steps::beside_rayspec),
        ("scale", steps::scale),
        ("schedule", schedule::random_graphs),
        ("writers", writers::overhead),
        ("waiting", waiting::cpu),
    ];
    let word = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    println!("| Work | flow | Beside | Ratio | Target | Met |\n|---|---|---|---|---|---|");
    benchmarks.iter().filter(|(name, _)| name.contains(&word)).for_each(|(_, benchmark)| benchmark());
}
