//! How metrics follow from one another. A group's selection rate and true positive rate, say, give its false positive rate.
//!
//! Each metric's sum over some people is written in totals that it shares with others. The groups' sizes are taken to be known.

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

fn of_bins<'a>(metric: &str, all: impl Iterator<Item = &'a Measure>) -> Option<Totals> {
    let bins = all.filter(|(name, _)| name == metric);
    Some(Totals::from_iter(bins.map(|bin| (bin.clone(), 1)))).filter(|bins| !bins.is_empty())
}

/// The number of favourable labels, in a table that has `all` of these measures.
pub(super) fn labels<'a>(all: impl Iterator<Item = &'a Measure>) -> Totals {
    of_bins("calibration_label", all).unwrap_or_else(|| vec![(measure("labels", None), 1)])
}

/// For each label, a measure that counts those who have it, and the total that is 0 where everybody does.
pub(super) fn by_label() -> [(Measure, Totals); 2] {
    let pair = |metric, total| (measure(metric, None), vec![(measure(total, None), 1)]);
    [
        pair("equal_opportunity", "false positives"),
        pair("false_positive_rate", "true positives"),
    ]
}

/// The link of one measure, in a table that has `all` of these.
pub(super) fn link<'a>(own: &Measure, all: impl Iterator<Item = &'a Measure> + Clone) -> Link {
    let total = |name: &str, factor| vec![(measure(name, None), factor)];
    let (hits, false_alarms) = (total("true positives", 1), total("false positives", 1));
    let accepted = [hits.clone(), false_alarms.clone()].concat();
    let [above, below] = ["positive_residual", "negative_residual"];
    let labels = labels(all.clone());
    let scores = of_bins("calibration_score", all)
        .unwrap_or_else(|| [labels.clone(), total(above, 1), total(below, -1)].concat());
    let itself = vec![(own.clone(), 1)];
    let improvable = vec![(("improvable".to_owned(), own.1), 1)];
    let (sums, beside) = match own.0.as_str() {
        "demographic_parity" | "selection_rate" | "loans" => (vec![accepted], vec![]),
        // Without a model it compares base rates.
        "impact_ratio" => (vec![accepted, labels], vec![]),
        "equal_opportunity" | "true_positive_rate" => (vec![hits], vec![labels]),
        "false_positive_rate" => (vec![false_alarms], vec![labels]),
        "precision" => (vec![hits], vec![accepted]),
        "error_rate" => (
            vec![[false_alarms, labels, total("true positives", -1)].concat()],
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
