//! How metrics follow from one another. A group's selection rate and true positive rate, say, give its false positive rate.
//!
//! Each metric's sum over some people is written in totals that it shares with others. The sizes are taken to be known.

use super::headcount::{Measure, measure};

/// Totals, each with its factor. A total is named like a measure.
pub(super) type Totals = Vec<(Measure, i64)>;

/// What a metric's value tells about the people whom it is over.
pub(super) struct Link {
    /// The sums that its value is made of.
    pub sums: Vec<Totals>,
    /// What else it gives away, as by its `n`.
    pub beside: Vec<Totals>,
}

/// The measures that a metric's values are taken from.
pub(super) fn sources(metric: &str) -> Option<[&'static str; 2]> {
    (metric == "equalized_odds").then_some(["equal_opportunity", "false_positive_rate"])
}

/// The link of one measure, in a table that has `all` of these.
pub(super) fn link<'a>(own: &Measure, all: impl Iterator<Item = &'a Measure> + Clone) -> Link {
    let total = |name: &str, factor| vec![(measure(name, None), factor)];
    let (hits, false_alarms) = (total("true positives", 1), total("false positives", 1));
    let accepted = [hits.clone(), false_alarms.clone()].concat();
    let [above, below] = ["positive_residual", "negative_residual"];
    let of_bins = |metric: &str| {
        let bins = all.clone().filter(|(name, _)| name == metric);
        let bins = Totals::from_iter(bins.map(|bin| (bin.clone(), 1)));
        (!bins.is_empty()).then_some(bins)
    };
    let labels = of_bins("calibration_label").unwrap_or_else(|| total("labels", 1));
    let scores = of_bins("calibration_score")
        .unwrap_or_else(|| [labels.clone(), total(above, 1), total(below, -1)].concat());
    let itself = vec![(own.clone(), 1)];
    let improvable = vec![(("improvable".to_owned(), own.1), 1)];
    let (sums, beside) = match own.0.as_str() {
        "demographic_parity" | "selection_rate" | "loans" => (vec![accepted], vec![]),
        // Without a model it compares base rates.
        "impact_ratio" => (vec![accepted, labels], vec![]),
        "equal_opportunity" | "true_positive_rate" => (vec![hits], vec![]),
        "false_positive_rate" => (vec![false_alarms], vec![]),
        "precision" => (vec![hits], vec![accepted]),
        "error_rate" => (
            vec![[false_alarms, total("true positives", -1)].concat()],
            vec![],
        ),
        "profit" | "total_profit" => (vec![hits, false_alarms], vec![]),
        "equal_improvability" => (vec![improvable], vec![accepted]),
        "bounded_improvability" => (vec![improvable], vec![]),
        "no_recourse" => (vec![itself], vec![accepted]),
        "base_rate" | "mean_label" => (vec![labels], vec![]),
        "mean_prediction" => (vec![scores], vec![]),
        "calibration" => (vec![itself], vec![labels, scores]),
        "mae" => (vec![[total(above, 1), total(below, 1)].concat()], vec![]),
        _ => (vec![itself], vec![]),
    };
    Link { sums, beside }
}
