//! Plots the share of resolved cases against cost, as SVG.

use super::words::{escaped, percent};
use crate::eval::score::Score;
use crate::text::dollars;

const LEFT: f64 = 64.0;
/// Where the axis of cost ends. Contenders of unknown cost stand beyond it.
const RIGHT: f64 = 600.0;
/// The plot is wider if a label needs that.
const LEAST_WIDTH: f64 = 860.0;
const TOP: f64 = 20.0;
const BOTTOM: f64 = 340.0;
const TICKS: u32 = 4;
const LINE_HEIGHT: f64 = 16.0;
/// The rough width of one letter of a label.
const LETTER_WIDTH: f64 = 7.5;
/// The number of colours that page.css defines.
pub(super) const COLOURS: usize = 6;

fn height_of(share: f64) -> f64 {
    BOTTOM - share * (BOTTOM - TOP)
}

fn cost_of_a_trial(score: &Score) -> Option<f64> {
    let cost = score.cost.filter(|_| score.tried > 0)?;
    Some(cost / score.tried as f64)
}

/// The least round amount whose ticks reach beyond `most`.
fn tick_size(most: f64) -> f64 {
    let least = (most * 1.05 / f64::from(TICKS)).max(0.001);
    let power = 10_f64.powf(least.log10().floor());
    let sizes = [1.0, 2.0, 5.0].map(|factor| factor * power);
    let enough = sizes.into_iter().find(|&size| size >= least);
    enough.unwrap_or(10.0 * power)
}

pub(super) fn plot(scores: &[Score]) -> String {
    let most = scores.iter().filter_map(cost_of_a_trial).reduce(f64::max);
    let tick = most.map(tick_size);
    let mut svg = axes(tick);
    let unknown = scores
        .iter()
        .filter(|it| cost_of_a_trial(it).is_none())
        .count();
    if unknown > 0 && tick.is_some() {
        let (x, y) = (RIGHT + 44.0, BOTTOM + 20.0);
        svg += &format!(r#"<text x="{x}" y="{y}">unknown cost</text>"#);
    }
    // With no cost known at all, the contenders have the whole width to themselves.
    let (unknown_left, unknown_width) = match tick {
        Some(_) => (RIGHT + 36.0, 90.0),
        None => (LEFT, RIGHT - LEFT),
    };
    let mut unknown_so_far = 0.0;
    let mut labels = Labels::default();
    for (index, score) in scores.iter().enumerate() {
        let Some((rate, interval)) = score.rate.zip(score.interval) else {
            continue;
        };
        let x = match cost_of_a_trial(score).zip(tick) {
            Some((cost, tick)) => LEFT + cost / (tick * f64::from(TICKS)) * (RIGHT - LEFT),
            None => {
                unknown_so_far += 1.0;
                unknown_left + unknown_width * unknown_so_far / (unknown as f64 + 1.0)
            }
        };
        let y = height_of(rate);
        let [low, high] = interval.map(height_of);
        let label_y = labels.place(x, y + 4.0, &score.name);
        let fill = if score.cost_complete {
            ""
        } else {
            r#" class="least""#
        };
        svg += &format!(
            r#"<g class="c{}"><title>{}: {}</title><path d="M{x:.1} {low:.1}V{high:.1}m-4 0h8M{:.1} {low:.1}h8"/><circle{fill} cx="{x:.1}" cy="{y:.1}" r="5"/><text x="{:.1}" y="{label_y:.1}">{}</text></g>"#,
            index % COLOURS,
            escaped(&score.name),
            percent(rate),
            x - 4.0,
            x + 10.0,
            escaped(&score.name),
        );
    }
    let width = labels
        .0
        .iter()
        .map(|&[_, end, _]| end)
        .fold(LEAST_WIDTH, f64::max);
    format!(
        r#"<svg viewBox="0 0 {width:.0} 392" role="img" aria-label="The share of cases that each contender has resolved">{svg}</svg>"#
    )
}

/// `tick` is `None` if no cost is known, and then there is no axis of cost.
fn axes(tick: Option<f64>) -> String {
    let mut svg = String::new();
    for step in 0..=TICKS {
        let share = f64::from(step) / f64::from(TICKS);
        let (x, y) = (LEFT + share * (RIGHT - LEFT), height_of(share));
        svg += &format!(
            r#"<path class="grid" d="M{LEFT} {y}H{RIGHT}"/><text x="{}" y="{}" text-anchor="end">{}</text>"#,
            LEFT - 10.0,
            y + 4.0,
            percent(share),
        );
        if let Some(tick) = tick {
            svg += &format!(
                r#"<path class="grid" d="M{x} {TOP}V{BOTTOM}"/><text x="{x}" y="{}" text-anchor="middle">{}</text>"#,
                BOTTOM + 20.0,
                dollars(tick * f64::from(step)),
            );
        }
    }
    svg + &format!(
        r#"<text x="{}" y="{}" text-anchor="middle">{}</text><text transform="translate(12 {}) rotate(-90)" text-anchor="middle">Resolved</text>"#,
        (LEFT + RIGHT) / 2.0,
        BOTTOM + 44.0,
        tick.map_or(
            "No provider has reported a cost",
            |_| "Mean cost of a trial"
        ),
        height_of(0.5),
    )
}

/// The left end, right end and baseline of each label so far.
#[derive(Default)]
struct Labels(Vec<[f64; 3]>);

impl Labels {
    /// Places a label, and gives the baseline nearest to `y` at which it covers no other label.
    fn place(&mut self, x: f64, mut y: f64, name: &str) -> f64 {
        let end = x + 10.0 + LETTER_WIDTH * name.chars().count() as f64;
        let step = if y < height_of(0.5) {
            LINE_HEIGHT
        } else {
            -LINE_HEIGHT
        };
        while self.0.iter().any(|&[left, right, line]| {
            x < right && left < end && (line - y).abs() < LINE_HEIGHT - 1.0
        }) {
            y += step;
        }
        self.0.push([x, end, y]);
        y
    }
}
