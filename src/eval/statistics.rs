//! Intervals and tests that hold for small samples.

/// The normal quantile for a two-sided 95% interval.
const Z: f64 = 1.959_963_984_540_054;

/// Wilson's 95% interval for a share that was seen in `cases` independent cases.
pub fn wilson(share: f64, cases: usize) -> [f64; 2] {
    let n = cases as f64;
    let shrink = 1.0 + Z * Z / n;
    let centre = (share + Z * Z / (2.0 * n)) / shrink;
    let half = Z * (share * (1.0 - share) / n + Z * Z / (4.0 * n * n)).sqrt() / shrink;
    [
        (centre - half).clamp(0.0, share),
        (centre + half).clamp(share, 1.0),
    ]
}

/// The two-sided p-value of the exact sign test. With one trial of each case, that is McNemar's
/// exact test.
pub fn sign_test(wins: usize, losses: usize) -> f64 {
    let n = (wins + losses) as f64;
    // The terms are kept as logarithms, since 2 to the power of -n soon underflows.
    let mut log_term = -n * std::f64::consts::LN_2;
    let mut tail = 0.0;
    for k in 0..=wins.min(losses) {
        tail += log_term.exp();
        log_term += ((n - k as f64) / (k as f64 + 1.0)).ln();
    }
    (2.0 * tail).min(1.0)
}

/// Holm's adjustment, by which many comparisons are no likelier to show a false difference than
/// one is.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let mut adjusted = vec![0.0; p_values.len()];
    let mut highest: f64 = 0.0;
    for (rank, index) in order.into_iter().enumerate() {
        highest = highest.max(p_values[index] * (p_values.len() - rank) as f64);
        adjusted[index] = highest.min(1.0);
    }
    adjusted
}

/// The expected values are from SciPy 1.17.1 and statsmodels 0.15.0.
#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_close(found: &[f64], expected: &[f64]) {
        assert_eq!(found.len(), expected.len());
        let is_close = found
            .iter()
            .zip(expected)
            .all(|(a, b)| (a - b).abs() < 1e-10);
        assert!(is_close, "{found:?}, expected {expected:?}");
    }

    #[test]
    fn intervals_agree_with_proportion_confint_of_statsmodels() {
        let known = [
            (0.0, 1, [0.0, 0.7934506856227627]),
            (0.0, 10, [0.0, 0.27753279986288926]),
            (10.0, 10, [0.7224672001371106, 1.0]),
            (3.0, 6, [0.18761630648265054, 0.8123836935173494]),
            (1.0, 40, [0.004426831502681396, 0.12881368963474096]),
            (81.0, 263, [0.2552885198782742, 0.36620957698280004]),
            (2.5, 7, [0.11808301126155246, 0.6974399701860725]),
        ];
        for (resolved, cases, interval) in known {
            assert_close(&wilson(resolved / cases as f64, cases), &interval);
        }
    }

    #[test]
    fn p_values_agree_with_binomtest_of_scipy() {
        let known = [
            (1, 0, 1.0),
            (5, 0, 0.0625),
            (0, 6, 0.03125),
            (4, 4, 1.0),
            (9, 2, 0.0654296875),
            (13, 30, 0.0137181850586785),
            (700, 800, 0.010559255466711506),
        ];
        for (wins, losses, p) in known {
            assert_close(&[sign_test(wins, losses)], &[p]);
        }
        assert_eq!(sign_test(0, 0), 1.0);
    }

    #[test]
    fn adjusted_p_values_agree_with_multipletests_of_statsmodels() {
        assert_close(
            &holm(&[0.04, 0.01, 0.5, 0.011, 0.9, 0.03]),
            &[0.12, 0.06, 1.0, 0.06, 1.0, 0.12],
        );
    }
}
