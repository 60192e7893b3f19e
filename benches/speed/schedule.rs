//! Random graphs of `sleep` steps, against a scheduler that takes no time.

use crate::bench::{Bench, flow, ratio_row};

const SLOTS: usize = 4;
const STEPS: usize = 30;

struct Step {
    milliseconds: u64,
    needs: Vec<usize>,
}

pub fn random_graphs() {
    let measure = |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let step = |at: usize| Step {
            milliseconds: rng.u64(200..800),
            needs: (0..at).filter(|_| rng.u8(..12) == 0).collect(),
        };
        let steps: Vec<Step> = (0..STEPS).map(step).collect();
        let bench = Bench::new();
        let line = |(step, at): (&Step, usize)| {
            let needs: Vec<String> = step.needs.iter().map(|need| format!("s{need}")).collect();
            format!(
                "steps.s{at} = {{ run = ['sleep', '0.{}'], needs = {needs:?} }}\n",
                step.milliseconds
            )
        };
        bench.write(
            "job.toml",
            &steps.iter().zip(0..).map(line).collect::<String>(),
        );
        (
            bench.time(&[flow(), "run", "job.toml", "-j", &SLOTS.to_string()]),
            ideal(&steps) as f64 / 1e3,
        )
    };
    let (flow, ideal) = (0..5)
        .map(measure)
        .max_by(|ours, theirs| (ours.0 / ours.1).total_cmp(&(theirs.0 / theirs.1)))
        .unwrap();
    ratio_row(
        "The worst of five random graphs of 30 `sleep` steps, four slots",
        flow,
        "an ideal list scheduler",
        ideal,
        1.02,
    );
}

/// With flow's priorities: the longest chain of steps behind, then the order of declaration.
fn ideal(steps: &[Step]) -> u64 {
    let mut chain = [0; STEPS];
    for (at, step) in steps.iter().enumerate().rev() {
        step.needs
            .iter()
            .for_each(|&need| chain[need] = chain[need].max(chain[at] + 1));
    }
    let mut ends = [None; STEPS];
    let mut now = 0;
    loop {
        let has_ended = |&step: &usize| ends[step].is_some_and(|end| end <= now);
        let ready =
            (0..STEPS).filter(|&at| ends[at].is_none() && steps[at].needs.iter().all(has_ended));
        let running: Vec<u64> = ends
            .iter()
            .flatten()
            .copied()
            .filter(|&end| end > now)
            .collect();
        match (
            ready
                .min_by_key(|&at| std::cmp::Reverse(chain[at]))
                .filter(|_| running.len() < SLOTS),
            running.iter().min(),
        ) {
            (Some(at), _) => ends[at] = Some(now + steps[at].milliseconds),
            (None, Some(&end)) => now = end,
            (None, None) => return now,
        }
    }
}
