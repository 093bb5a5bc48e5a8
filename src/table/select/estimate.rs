//! One number of a selection, with all that a reader needs to judge it.

use crate::table::Value;

/// How many different notes an estimate keeps.
const MOST_NOTES: usize = 3;

/// A mean over seeds and folds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Estimate {
    /// `None` if undefined.
    pub mean: Option<f64>,
    /// The population standard deviation over the repeats, if there are several.
    pub spread: Option<f64>,
    /// The confidence interval; with several repeats, the mean of their bounds.
    pub interval: Option<(f64, f64)>,
    /// The seeds and folds in the mean.
    pub repeats: usize,
    /// The values that were to be averaged.
    pub values: usize,
    /// How many of them are undefined.
    pub undefined: usize,
    /// The fewest people behind any repeat, where that is known.
    pub people: Option<usize>,
    /// What the rows' `note` column says, such as why a value is undefined.
    pub notes: Vec<String>,
}

/// A number on its way into an estimate.
#[derive(Clone, Debug, Default)]
pub(super) struct Observation {
    pub value: Option<f64>,
    pub interval: Option<(f64, f64)>,
    pub people: Option<usize>,
    pub note: Option<String>,
}

/// The cell as a number, unless it is missing or not finite.
pub(super) fn finite(cell: &Value) -> Option<f64> {
    cell.number().filter(|number| number.is_finite())
}

impl Observation {
    /// The largest or smallest of `candidates`; undefined if any is, since that one might have been it.
    pub fn extreme(candidates: Vec<Self>, largest: bool) -> Self {
        let several = candidates.len() > 1;
        let chosen = candidates
            .into_iter()
            .reduce(|best, next| match (best.value, next.value) {
                (Some(_), None) => next,
                (Some(old), Some(new)) if (largest && new > old) || (!largest && new < old) => next,
                _ => best,
            });
        let mut chosen = chosen.unwrap_or_default();
        if several {
            // The interval of the value that happened to win is no interval for the extreme.
            chosen.interval = None;
        }
        chosen
    }
}

impl Estimate {
    /// Averages within each repeat, then over the repeats.
    pub(super) fn of(repeats: &[Vec<Observation>], skip_undefined: bool) -> Self {
        let all = || repeats.iter().flatten();
        let undefined = all()
            .filter(|observation| observation.value.is_none())
            .count();
        let means: Vec<f64> = (repeats.iter())
            .filter_map(|repeat| mean(repeat.iter().filter_map(|observation| observation.value)))
            .collect();
        let centre = mean(means.iter().copied()).filter(|_| undefined == 0 || skip_undefined);
        let spread = centre
            .filter(|_| means.len() > 1)
            .and_then(|centre| {
                mean(
                    means
                        .iter()
                        .map(|value| (value - centre) * (value - centre)),
                )
            })
            .map(f64::sqrt);

        // Bounds cannot be averaged over different quantities, only over repeats of one.
        let is_one_quantity = repeats.iter().all(|repeat| repeat.len() == 1);
        let defined = all().filter(|observation| observation.value.is_some());
        let intervals: Option<Vec<_>> = defined.map(|observation| observation.interval).collect();
        let interval = intervals
            .filter(|_| centre.is_some() && is_one_quantity)
            .and_then(|intervals| {
                mean(intervals.iter().map(|bounds| bounds.0))
                    .zip(mean(intervals.iter().map(|bounds| bounds.1)))
            });

        let mut notes = Vec::new();
        // The reasons for undefined values come first, and alone if they are the whole story.
        let reasons = all().filter(|observation| observation.value.is_none());
        let remarks = all().filter(|observation| observation.value.is_some() && centre.is_some());
        for note in reasons
            .chain(remarks)
            .filter_map(|observation| observation.note.as_ref())
        {
            if notes.len() < MOST_NOTES && !notes.contains(note) {
                notes.push(note.clone());
            }
        }
        Self {
            mean: centre,
            spread,
            interval,
            repeats: means.len(),
            values: all().count(),
            undefined,
            people: all().filter_map(|observation| observation.people).min(),
            notes,
        }
    }

    /// The estimate, withheld if it is about fewer than `least` people.
    pub fn unless_fewer_than(self, least: usize) -> Self {
        if self.people.is_none_or(|people| people >= least) {
            return self;
        }
        Self {
            values: 1,
            undefined: 1,
            notes: vec![format!("suppressed: fewer than {least} people")],
            ..Self::default()
        }
    }

    /// Whether the value exists but is withheld.
    pub fn is_suppressed(&self) -> bool {
        self.mean.is_none() && self.notes.iter().any(|note| note.starts_with("suppressed"))
    }
}

/// Summed in order and about the first value, so that equal values have exactly that mean and no spread.
fn mean(mut values: impl Iterator<Item = f64>) -> Option<f64> {
    let first = values.next()?;
    let (excess, count) = values.fold((0.0, 1.0), |(excess, count), value| {
        (excess + (value - first), count + 1.0)
    });
    Some(first + excess / count).filter(|mean| mean.is_finite())
}
