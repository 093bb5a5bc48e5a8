//! What a table, figure or named number shows of its repeats: means or differences from a baseline, and their uncertainty.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::labels::{Style, note_absent, push_new};
use super::suppress;
use effortlab_numeric::student;
use effortlab_table::select::{Cell, Estimate, Filter, SelectError, Selected, Selection, identity};
use effortlab_table::{Gathered, Value};
use effortlab_text::number::significant;

const DEFAULT_LEVEL: f64 = 0.95;

/// What stands beside a mean over seeds or folds.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Uncertainty {
    /// The population standard deviation.
    Sd,
    /// The standard error of the mean.
    Se,
    /// Student's t confidence interval for the mean.
    Ci,
}

/// The settings `uncertainty`, `level` and `baseline`.
#[derive(Clone, Copy)]
pub struct Statistic<'a> {
    pub uncertainty: Option<Uncertainty>,
    pub level: Option<f64>,
    pub baseline: Option<&'a Filter>,
}

impl Statistic<'_> {
    /// The errors that can be found without data.
    pub fn check(&self) -> Vec<SelectError> {
        let mut faults = Vec::new();
        let mut require = |is_valid: bool, message: &str, hint: &str| {
            faults.extend((!is_valid).then(|| SelectError::new(message, hint)));
        };
        require(
            self.level.is_none() || self.uncertainty == Some(Uncertainty::Ci),
            "`level` belongs to `uncertainty: ci`",
            "set that, or remove `level`",
        );
        require(
            self.level
                .is_none_or(|level| (0.5..=0.999).contains(&level)),
            "`level` must lie from 0.5 to 0.999",
            "95% is written 0.95",
        );
        require(
            self.baseline.is_none_or(one_value_each),
            "`baseline` needs one value for each of its columns",
            "write it like `baseline: {method: erm}`",
        );
        faults
    }

    /// The selection of the baseline's rows: `selection`, with the baseline's conditions in place of its own.
    pub fn baseline_of(&self, selection: &Selection) -> Option<Selection> {
        let baseline = Selection {
            filter: self.baseline?.clone(),
            ..selection.clone()
        };
        Some(baseline.within(selection))
    }

    /// The baseline's columns and values.
    fn baseline_values(&self) -> (Vec<String>, Vec<Value>) {
        let conditions = self
            .baseline
            .iter()
            .flat_map(|one| one.alternatives())
            .flatten();
        let wanted = conditions.filter_map(|(column, condition)| {
            Some((column.clone(), condition.wanted().next()?.clone()))
        });
        wanted.unzip()
    }

    /// The cells to show. With a baseline they are differences from it, and its own cells are left out.
    pub fn cells(
        &self,
        (selection, selected): (&Selection, &Selected),
        gathered: &Gathered,
        keys: &[String],
        style: Style,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Cell>, SelectError> {
        let cells = suppress::estimates(selected, keys, style)?;
        let Some(baseline) = self.baseline_of(selection) else {
            return Ok(cells);
        };
        let (columns, values) = self.baseline_values();
        let baseline = baseline.select(gathered)?;
        let shared = |key: &[Value]| {
            let kept = key
                .iter()
                .zip(keys)
                .filter(|(_, name)| !columns.contains(name));
            identity(kept.map(|(value, _)| value))
        };
        let others = Vec::from_iter(keys.iter().filter(|name| !columns.contains(name)).cloned());
        let bases: HashMap<_, _> = (suppress::estimates(&baseline, &others, style)?.into_iter())
            .map(|cell| (identity(&cell.key), cell.content))
            .collect();
        let constants = Vec::from_iter(columns.iter().map(|column| selected.constant(column)));
        let is_baseline = |key: &[Value]| {
            (columns.iter().zip(&values).zip(&constants)).all(|((column, value), constant)| {
                let own = keys
                    .iter()
                    .position(|name| name == column)
                    .map(|at| &key[at]);
                value.matches(own.or(constant.as_ref()).unwrap_or(&Value::Null))
            })
        };

        let (had_cells, mut differences) = (!cells.is_empty(), Vec::new());
        for Cell { key, content } in cells.into_iter().filter(|cell| !is_baseline(&cell.key)) {
            let place = || super::math::plain(&style.levels(keys, &key, true));
            let Some(base) = bases.get(&shared(&key)) else {
                if !baseline.absent.is_empty() {
                    continue;
                }
                let hint = "list in `baseline` each column in which the baseline differs";
                return Err(SelectError::new(
                    format!("the value `{}` has no baseline", place()),
                    hint,
                ));
            };
            let Some(content) = difference(content, base, selection.skip_undefined) else {
                return Err(SelectError::new(
                    format!(
                        "the baseline has other seeds or folds than the value `{}`",
                        place()
                    ),
                    "differences are paired, so select the same ones on both sides",
                ));
            };
            differences.push(Cell { key, content });
        }
        if had_cells && differences.is_empty() && selected.absent.len() + baseline.absent.len() == 0
        {
            return Err(SelectError::new(
                "the selection holds only the baseline",
                "let `where` keep what is compared with it",
            ));
        }
        let is_paired = differences
            .iter()
            .any(|cell| cell.content.per_repeat.len() > 1);
        let of_baseline = bases.values().flat_map(|base| &base.per_repeat);
        let paired = match of_baseline.fold((false, false), |(seeds, folds), one| {
            (seeds || !one.seed.is_null(), folds || !one.fold.is_null())
        }) {
            (true, true) if is_paired => ", paired by seed and fold",
            (true, false) if is_paired => ", paired by seed",
            (false, true) if is_paired => ", paired by fold",
            _ => "",
        };
        let name = style.levels(&columns, &values, true);
        push_new(notes, format!("Differences from {name}{paired}."));
        note_absent(notes, &baseline);
        Ok(differences)
    }

    /// The title of an axis or column that shows `measure`.
    pub fn title(&self, measure: String, style: Style) -> String {
        let (columns, values) = self.baseline_values();
        match self.baseline {
            Some(_) => format!(
                "{measure}, difference from {}",
                style.levels(&columns, &values, true)
            ),
            None => measure,
        }
    }

    /// Whether the uncertainty is that of the mean, and not the spread of the repeats.
    pub fn is_of_mean(&self) -> bool {
        matches!(self.uncertainty, Some(Uncertainty::Se | Uncertainty::Ci))
    }

    /// What follows a ±.
    pub fn plus_minus(&self, estimate: &Estimate) -> Option<f64> {
        match self.uncertainty {
            None | Some(Uncertainty::Sd) => estimate.std_dev,
            Some(Uncertainty::Se) => standard_error(estimate),
            Some(Uncertainty::Ci) => None,
        }
    }

    /// The interval to show: the mean's, or by default the metric's own.
    pub fn interval(&self, estimate: &Estimate) -> Option<(f64, f64)> {
        match self.uncertainty {
            None => estimate.interval,
            Some(Uncertainty::Ci) => self.t_interval(estimate),
            Some(_) => None,
        }
    }

    fn t_interval(&self, estimate: &Estimate) -> Option<(f64, f64)> {
        let (mean, error) = estimate.mean.zip(standard_error(estimate))?;
        let freedom = (independent(estimate).0.len() - 1) as f64;
        let level = self.level.unwrap_or(DEFAULT_LEVEL);
        let reach = student::quantile(0.5 + level / 2.0, freedom) * error;
        Some((mean - reach, mean + reach))
    }

    /// "95% confidence interval (Student's t)".
    pub fn interval_name(&self) -> String {
        let percent = significant(100.0 * self.level.unwrap_or(DEFAULT_LEVEL), 6);
        format!("{percent}% confidence interval (Student's t)")
    }

    /// What a standard error or t interval is over, such as "5 seeds". Notes it if nothing was repeated.
    pub fn repeats(&self, estimates: &[&Estimate], style: Style) -> Option<String> {
        let defined = estimates.iter().filter(|estimate| estimate.mean.is_some());
        let counts = defined
            .map(|estimate| independent(estimate))
            .map(|(means, unit)| (means.len(), unit));
        let counts = Vec::from_iter(counts);
        let (&(fewest, _), &(most, unit)) = counts.iter().min().zip(counts.iter().max())?;
        if most < 2 {
            (style.idle)("`uncertainty` has no effect: no value has several seeds or folds".into());
            return None;
        }
        let range = if fewest < most {
            format!("{fewest} to ")
        } else {
            String::new()
        };
        Some(format!("{range}{most} {unit}"))
    }

    /// The names of an estimate's columns in a CSV file.
    pub fn csv_header(&self, prefix: &str) -> Vec<String> {
        let usual = ["mean", "sd", "low", "high", "values", "undefined", "note"];
        let added: &[&str] = match self.uncertainty {
            Some(Uncertainty::Se) => &["se"],
            Some(Uncertainty::Ci) => &["se", "ci_low", "ci_high"],
            _ => &[],
        };
        let names = usual.iter().chain(added);
        names.map(|name| format!("{prefix}{name}")).collect()
    }

    /// The cells under [`Self::csv_header`].
    pub fn csv_cells(&self, estimate: &Estimate) -> Vec<Value> {
        let number = |number: Option<f64>| number.map_or(Value::Null, Value::Float);
        let (low, high) = estimate.interval.unzip();
        let mut cells = Vec::from([estimate.mean, estimate.std_dev, low, high].map(number));
        cells.push(Value::Int(estimate.values as i64));
        cells.push(Value::Int(estimate.undefined as i64));
        cells.push(Value::Text(
            estimate.notes.iter().map(ToString::to_string).join("; "),
        ));
        if self.is_of_mean() {
            cells.push(number(standard_error(estimate)));
        }
        if self.uncertainty == Some(Uncertainty::Ci) {
            let (low, high) = self.t_interval(estimate).unzip();
            cells.extend([low, high].map(number));
        }
        cells
    }
}

fn one_value_each(filter: &Filter) -> bool {
    let [conditions] = filter.alternatives() else {
        return false;
    };
    let mut each = conditions.values();
    !conditions.is_empty() && each.all(|one| one.wanted().count() == 1 && one.is_one_choice())
}

fn mean(values: &[f64]) -> Option<f64> {
    // Summed as offsets from the first value, so that equal values have no spread at all.
    let first = values.first()?;
    Some(first + values.iter().map(|value| value - first).sum::<f64>() / values.len() as f64)
}

/// The sum of squared distances from the mean, if there are several values.
fn squares(values: &[f64]) -> Option<f64> {
    let centre = mean(values).filter(|_| values.len() > 1)?;
    Some(values.iter().map(|x| (x - centre) * (x - centre)).sum())
}

/// The values that count as independent, and what they are. The folds of one seed share their rows, so they count once.
fn independent(estimate: &Estimate) -> (Vec<f64>, &'static str) {
    let mut by_seed: IndexMap<_, Vec<f64>> = IndexMap::new();
    for repeat in estimate.per_repeat.iter().filter(|one| one.value.is_some()) {
        by_seed
            .entry(identity([&repeat.seed]))
            .or_default()
            .extend(repeat.value);
    }
    if by_seed.len() == 1 {
        return (by_seed.into_values().flatten().collect(), "folds");
    }
    let unit = match by_seed.values().any(|folds| folds.len() > 1) {
        true => "seeds, each a mean over its folds",
        false => "seeds",
    };
    (
        by_seed.values().filter_map(|folds| mean(folds)).collect(),
        unit,
    )
}

/// The sample standard deviation over the square root of the count.
pub fn standard_error(estimate: &Estimate) -> Option<f64> {
    let (values, _) = independent(estimate);
    let count = values.len() as f64;
    let squares = estimate.mean.and(squares(&values))?;
    Some((squares / (count - 1.0) / count).sqrt())
}

/// `value` less `base`, repeat by repeat; `None` if they have different repeats. A side without any is a constant.
fn difference(value: Estimate, base: &Estimate, skip_undefined: bool) -> Option<Estimate> {
    if let Some(withheld) = [&value, base].into_iter().find(|side| side.is_suppressed()) {
        return Some(withheld.clone());
    }
    let by_repeat = |side: &Estimate| -> HashMap<_, Option<f64>> {
        let repeats = side.per_repeat.iter();
        repeats
            .map(|one| (identity([&one.seed, &one.fold]), one.value))
            .collect()
    };
    let (own, bases, constant) = (by_repeat(&value), by_repeat(base), vec![None, None]);
    let is_constant = |side: &HashMap<Vec<Option<String>>, Option<f64>>| {
        side.len() == 1 && side.contains_key(&constant)
    };
    if own.len() != bases.len() && !is_constant(&own) && !is_constant(&bases) {
        return None;
    }
    let mut per_repeat = if is_constant(&own) { base } else { &value }
        .per_repeat
        .clone();
    for repeat in &mut per_repeat {
        let key = identity([&repeat.seed, &repeat.fold]);
        let [left, right] = [&own, &bases].map(|side| {
            side.get(if is_constant(side) { &constant } else { &key })
                .copied()
        });
        repeat.value = left?.zip(right?).map(|(left, right)| left - right);
    }
    let defined = Vec::from_iter(per_repeat.iter().filter_map(|one| one.value));
    let undefined = per_repeat.len() - defined.len();
    let centre =
        mean(&defined).filter(|mean| mean.is_finite() && (undefined == 0 || skip_undefined));
    let mut notes = Vec::new();
    for mut note in base.notes.iter().cloned().chain(value.notes).rev() {
        // The groups behind either side's gap say nothing of the difference.
        note.0.retain(|clause| !clause.names_groups());
        if !note.0.is_empty() {
            push_new(&mut notes, note);
        }
    }
    Some(Estimate {
        mean: centre,
        std_dev: centre
            .and(squares(&defined))
            .map(|sum| (sum / defined.len() as f64).sqrt()),
        values: per_repeat.len(),
        per_repeat,
        undefined,
        notes,
        ..Estimate::default()
    })
}
