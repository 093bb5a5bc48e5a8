//! One aggregated value of a selection, with its uncertainty, sample size and notes.

use crate::Value;
use effortlab_doubt::{Doubt, DoubtName};
use effortlab_note::{Clause, Note, Suppressed};
use effortlab_text::listing::listing;
use indexmap::IndexSet;
use itertools::Itertools;

/// The maximum number of distinct notes in an estimate.
const MAX_NOTES: usize = 3;

/// A mean over seeds and folds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Estimate {
    /// `None` if undefined.
    pub mean: Option<f64>,
    /// The population standard deviation over the repeats, if there are several.
    pub std_dev: Option<f64>,
    /// The confidence interval; with several repeats, the mean of their bounds.
    pub interval: Option<(f64, f64)>,
    /// The value at each seed and fold, in the order of the rows.
    pub per_repeat: Vec<Repeat<Option<f64>>>,
    /// The values that were to be averaged.
    pub values: usize,
    /// How many of them are undefined.
    pub undefined: usize,
    /// The smallest sample size of any repeat, if known.
    pub people: Option<usize>,
    /// What the rows' `note` column says, such as why a value is undefined.
    pub notes: Vec<Note>,
}

/// What was found at one seed and fold. Either is null if the rows lack it, or if an extreme is taken over it.
#[derive(Clone, Debug, PartialEq)]
pub struct Repeat<T> {
    pub seed: Value,
    pub fold: Value,
    pub value: T,
}

/// One row's value, before aggregation.
#[derive(Clone, Debug, Default)]
pub(super) struct Observation {
    pub value: Option<f64>,
    pub interval: Option<(f64, f64)>,
    pub people: Option<usize>,
    pub note: Option<Note>,
    /// Its weight in a mean over people's rows.
    pub weight: Option<f64>,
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
            // The selected value's interval is not a valid interval for the extreme.
            chosen.interval = None;
        }
        chosen
    }
}

impl Estimate {
    /// Averages within each repeat, then over the folds of each seed, then over the seeds.
    pub(super) fn of(repeats: &[Repeat<Vec<Observation>>], skip_undefined: bool) -> Self {
        let all = || repeats.iter().flat_map(|repeat| &repeat.value);
        let undefined = all().filter(|one| one.value.is_none()).count();
        let average = |repeat: &Repeat<Vec<Observation>>| {
            let values = || repeat.value.iter().map(|one| one.value);
            let is_defined = skip_undefined || values().all(|value| value.is_some());
            let weighted = |one: &Observation| Some((one.value?, one.weight.unwrap_or(1.0)));
            Repeat {
                seed: repeat.seed.clone(),
                fold: repeat.fold.clone(),
                value: weighted_mean(repeat.value.iter().filter_map(weighted))
                    .filter(|_| is_defined),
            }
        };
        let per_repeat: Vec<_> = repeats.iter().map(average).collect();
        let means = weighted_by_seed(&per_repeat);
        let centre =
            weighted_mean(means.iter().copied()).filter(|_| undefined == 0 || skip_undefined);
        let mean_square = |centre| {
            weighted_mean(
                means
                    .iter()
                    .map(|(x, weight)| ((x - centre) * (x - centre), *weight)),
            )
        };
        let variance = centre.filter(|_| means.len() > 1).and_then(mean_square);

        // Bounds cannot be averaged over different quantities, only over repeats of one.
        let is_one_quantity = repeats.iter().all(|repeat| repeat.value.len() == 1);
        let defined = all().filter(|observation| observation.value.is_some());
        let intervals: Option<Vec<_>> = defined.map(|observation| observation.interval).collect();
        let interval = intervals
            .filter(|_| centre.is_some() && is_one_quantity)
            .and_then(|intervals| {
                mean(intervals.iter().map(|bounds| bounds.0))
                    .zip(mean(intervals.iter().map(|bounds| bounds.1)))
            });

        let mut notes = Vec::new();
        // Notes of undefined values come first. Those of defined values follow only if the mean is defined.
        let reasons = all().filter(|observation| observation.value.is_none());
        let remarks = all().filter(|observation| observation.value.is_some() && centre.is_some());
        for note in reasons
            .chain(remarks)
            .filter_map(|observation| observation.note.as_ref())
        {
            if notes.len() < MAX_NOTES && !notes.contains(note) {
                notes.push(note.clone());
            }
        }
        Self {
            mean: centre,
            std_dev: variance.map(f64::sqrt),
            interval,
            per_repeat,
            values: all().count(),
            undefined,
            people: all().filter_map(|observation| observation.people).min(),
            notes,
        }
    }

    /// The doubt in comparing two means that are over different seeds or folds, as `column` says.
    pub fn unequal_repeats(&self, other: &Self, column: &str) -> Option<Doubt> {
        let [one, other] = [self, other].map(|estimate| -> IndexSet<String> {
            let averaged = estimate
                .per_repeat
                .iter()
                .filter(|repeat| estimate.mean.and(repeat.value).is_some());
            let labels = averaged.map(|repeat| {
                if column == "seed" {
                    &repeat.seed
                } else {
                    &repeat.fold
                }
            });
            labels
                .filter(|label| !label.is_null())
                .map(Value::to_string)
                .collect()
        });
        // One seed against another is asked for by name, and averages nothing.
        let is_averaged = one.len().min(other.len()) > 0 && one.len().max(other.len()) > 1;
        (is_averaged && one != other).then(|| {
            let alone = listing(one.symmetric_difference(&other));
            DoubtName::UnequalRepeats.doubt(
                format!("the values compared are means over different {column}s: only one side has {alone}"),
                format!("list the {column}s that both have, as `{column}` in `where`"),
            )
        })
    }

    /// The number of repeats that have a value.
    pub fn repeats(&self) -> usize {
        self.per_repeat.iter().filter_map(|one| one.value).count()
    }

    /// A value that is withheld.
    pub fn suppressed(reason: Suppressed) -> Self {
        Self {
            values: 1,
            undefined: 1,
            notes: vec![Clause::Suppressed(reason).into()],
            ..Self::default()
        }
    }

    /// Whether the value exists but is withheld.
    pub fn is_suppressed(&self) -> bool {
        self.mean.is_none() && self.notes.iter().any(Note::is_suppressed)
    }
}

/// The defined values, weighted so that every seed counts alike, however many folds it has.
fn weighted_by_seed(repeats: &[Repeat<Option<f64>>]) -> Vec<(f64, f64)> {
    let defined = || {
        repeats
            .iter()
            .filter_map(|one| Some((one.value?, one.seed.to_string())))
    };
    let folds = defined().map(|(_, seed)| seed).counts();
    let most = folds.values().copied().max().unwrap_or(1) as f64;
    defined()
        .map(|(value, seed)| (value, most / folds[&seed] as f64))
        .collect()
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    weighted_mean(values.map(|value| (value, 1.0)))
}

/// The mean, summed in order as offsets from the first value, so that equal values give exactly that value.
fn weighted_mean(mut values: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let (first, weight) = values.next()?;
    let (excess, count) = values.fold((0.0, weight), |(excess, count), (value, weight)| {
        (excess + weight * (value - first), count + weight)
    });
    Some(first + excess / count).filter(|mean| mean.is_finite())
}
