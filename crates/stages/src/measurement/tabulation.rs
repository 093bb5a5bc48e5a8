//! From what was measured of each person to rows of metrics: for everybody and by segment, adjusted, and between two models.

use std::borrow::Cow;

use itertools::Itertools;
use rayon::prelude::*;

use super::audit::{Measured, Results};
use super::{measure::Measure, summary};
use effortlab_methods::fairness::statistics::{
    Basis, Control, Grouping, Row, Rules, Sample, Side, differences,
};
use effortlab_note::{Clause, Note, Suppressed};
use effortlab_numeric::weights::Weights;
use effortlab_pipeline::kind::StageError;
use effortlab_table::metrics::Metric;
use effortlab_table::population::{FeatureKind, Population, Segment};
use effortlab_table::suppress::{self, Headcount};

/// The most segments, and the most columns that controls may add to a fit.
const MAX_SEGMENTS: usize = 1000;
const MAX_CONTROLS: usize = 256;

pub struct Tabulation<'a> {
    pub people: &'a Population,
    pub round: Option<i64>,
    pub by: &'a [String],
    pub adjust: &'a [String],
    /// Whether an attribute without a reference takes its highest group.
    pub refers_to_highest: bool,
    pub rules: Rules,
    pub suppress: usize,
}

/// Everybody, or one segment.
struct Part<'a> {
    segment: Segment,
    /// `None` for everybody.
    rows: Option<&'a [usize]>,
    groups: Vec<Cow<'a, [u32]>>,
    weights: Cow<'a, Weights>,
    controls: Cow<'a, [Control]>,
}

impl Part<'_> {
    fn sample<'a>(&'a self, whole: &Sample<'a>) -> Sample<'a> {
        let pairs = whole.groupings.iter().zip(&self.groups);
        Sample {
            groupings: pairs
                .map(|(grouping, groups)| Grouping {
                    groups,
                    ..*grouping
                })
                .collect(),
            weights: &self.weights,
        }
    }

    fn basis<'m>(&self, measured: &'m Measured) -> Cow<'m, Basis> {
        self.rows.map_or(Cow::Borrowed(&measured.basis), |rows| {
            Cow::Owned(measured.basis.take(rows))
        })
    }

    /// The rows of the metric `at` this place among a model's, whose `basis` is given for this part.
    fn statistics(
        &self,
        sample: &Sample,
        (all, at): (&[Measured], usize),
        basis: &Basis,
        rules: &Rules,
    ) -> Vec<Row> {
        let mut rows = sample.statistics(basis, rules);
        let Basis::Mean(values) = basis else {
            return rows;
        };
        if !self.controls.is_empty() {
            rows.extend(sample.adjusted(values, &self.controls, rules));
        }
        if let Some(inexact) = &all[at].inexact {
            inexact.among(self.rows).note(&mut rows, sample, values);
        }
        // `no_recourse` follows the cost. The note looks at everybody, so that it tells nothing of a small segment.
        if all[at].name == Measure::EqualRecourse.name()
            && all[at + 1].basis.parts()[0].values.contains(&1.0)
        {
            for row in rows.iter_mut().filter(|row| row.finding.value.is_some()) {
                row.finding.note.0.push(Clause::SomeHaveNoRecourse);
            }
        }
        rows
    }
}

impl Tabulation<'_> {
    /// The metrics of each model, and after those of two, the second's minus the first's.
    pub fn metrics(&self, models: &[Results]) -> Result<Vec<Vec<Metric>>, StageError> {
        let people = self.people;
        let (segments, controls) = (self.segments()?, self.controls()?);
        let wholes = Vec::from_iter(models.iter().map(|results| {
            let mut sample = summary::sample(people);
            if self.refers_to_highest {
                sample.refer_to_highest(
                    results.rates.as_ref(),
                    self.rules.min_group.max(self.suppress),
                );
            }
            sample
        }));
        let attributes = 0..people.roles().attributes.len();
        let everybody = Part {
            segment: Segment::default(),
            rows: None,
            groups: attributes
                .clone()
                .map(|at| people.groups(at).into())
                .collect(),
            weights: Cow::Borrowed(people.weights()),
            controls: Cow::Borrowed(&controls),
        };
        let parts = segments.iter().map(|(segment, rows)| Part {
            segment: segment.clone(),
            rows: Some(rows),
            groups: attributes
                .clone()
                .map(|at| rows.iter().map(|row| people.groups(at)[*row]).collect())
                .collect(),
            weights: Cow::Owned(people.weights().take(rows.iter().copied())),
            controls: controls.iter().map(|control| control.take(rows)).collect(),
        });
        let mut tables = vec![Vec::new(); 2 * models.len() - 1];
        for part in std::iter::once(everybody).chain(parts) {
            let samples = Vec::from_iter(wholes.iter().map(|whole| part.sample(whole)));
            let has_one_reference = samples
                .iter()
                .map(|sample| Vec::from_iter(sample.groupings.iter().map(|each| each.reference)))
                .all_equal();
            let of_metric = |at: usize| {
                let bases = Vec::from_iter(
                    models
                        .iter()
                        .map(|results| part.basis(&results.measured[at])),
                );
                let statistics = |model: usize, sample| {
                    part.statistics(
                        sample,
                        (&models[model].measured, at),
                        &bases[model],
                        &self.rules,
                    )
                };
                let mut found = Vec::from_iter(
                    samples
                        .iter()
                        .enumerate()
                        .map(|(model, sample)| statistics(model, sample)),
                );
                if models.len() == 2 {
                    // A difference of ratios means something only if both are over the same group.
                    let rebased = (!has_one_reference).then(|| statistics(1, &samples[0]));
                    let rows = [&found[0][..], rebased.as_ref().unwrap_or(&found[1])];
                    let sides = [0, 1].map(|model| Side {
                        basis: &bases[model],
                        rows: rows[model],
                    });
                    let mut changes = differences(&samples[0], sides, &part.controls, &self.rules);
                    bound_differences(&mut changes, rows);
                    found.push(changes);
                }
                found
            };
            let all =
                Vec::from_par_iter((0..models[0].measured.len()).into_par_iter().map(of_metric));
            for (measured, found) in models[0].measured.iter().zip(all) {
                for (table, rows) in tables.iter_mut().zip(found) {
                    table.extend(
                        summary::metrics(&measured.name, people, rows)
                            .into_iter()
                            .map(|metric| Metric {
                                at: measured.at,
                                round: self.round,
                                segment: part.segment.clone(),
                                ..metric
                            }),
                    );
                }
            }
        }
        if self.suppress > 1 {
            self.withhold(&mut tables, models, &segments);
        }
        Ok(tables)
    }

    fn withhold(
        &self,
        tables: &mut [Vec<Metric>],
        models: &[Results],
        segments: &[(Segment, Vec<usize>)],
    ) {
        for (table, results) in tables.iter_mut().zip(models) {
            let mut headcount = Headcount::of(self.people, segments);
            for Measured {
                name, at, basis, ..
            } in &results.measured
            {
                let names = match basis {
                    Basis::Worst(_) => vec![
                        Measure::EqualOpportunity.name(),
                        Measure::FalsePositiveRate.name(),
                    ],
                    _ => vec![name.as_str()],
                };
                for (name, values) in names.into_iter().zip(basis.parts().iter()) {
                    headcount.count(name, *at, values.chances_of_counting());
                }
            }
            suppress::apply(table, self.suppress, Ok(&headcount));
        }
        if let [first, second, differences] = tables {
            let hidden = first
                .iter()
                .chain(&*second)
                .filter(|row| row.note.is_suppressed());
            let hidden = std::collections::HashSet::<_>::from_iter(hidden.map(Metric::name));
            for row in differences {
                // The bounds of an inexact difference come from those of groups that may be hidden.
                row.note.0.retain(|clause| {
                    hidden.is_empty() || !matches!(clause, Clause::AtLeast(_) | Clause::AtMost(_))
                });
                // The challenger's own ratio may be over another group, so the reference of a difference is looked up too.
                let of_group = |group: &String| {
                    Metric {
                        statistic: "group".into(),
                        group: Some(group.clone()),
                        ..row.clone()
                    }
                    .name()
                };
                if hidden.contains(&row.name())
                    || row
                        .note
                        .0
                        .iter()
                        .filter_map(Clause::group)
                        .any(|group| hidden.contains(&of_group(group)))
                {
                    row.withhold(Suppressed::Discloses);
                }
            }
        }
    }

    fn segments(&self) -> Result<Vec<(Segment, Vec<usize>)>, StageError> {
        let segments =
            (self.people.segments(self.by)).map_err(|error| StageError::from(error).at("by"))?;
        if segments.len() > MAX_SEGMENTS {
            let message = format!(
                "`by` makes {} segments, and at most {MAX_SEGMENTS} are allowed",
                segments.len()
            );
            return Err(StageError::new(message)
                .at("by")
                .hint("name columns with fewer values"));
        }
        Ok(segments)
    }

    fn controls(&self) -> Result<Vec<Control>, StageError> {
        let (people, roles) = (self.people, self.people.roles());
        let control = |name: &String| {
            let feature = roles.features.iter().find(|feature| feature.name == *name);
            let is_categorical = feature
                .is_some_and(|feature| matches!(feature.kind, FeatureKind::Categorical { .. }));
            let column = people.table().get(name);
            if let Some(row) =
                column.and_then(|column| (0..column.len()).find(|row| !column.holds(*row)))
            {
                let message = format!(
                    "`{name}` is missing in row {}, so it cannot be held equal",
                    row + 1
                );
                return Err(StageError::new(message)
                    .hint("in `prepare`, fill it in, or drop those rows with a `filter`"));
            }
            match column
                .and_then(|column| column.numbers())
                .filter(|_| !is_categorical)
            {
                Some(numbers) => Ok(Control::Numbers(numbers.into_owned())),
                None => {
                    let (levels, codes) = people.categories(name)?;
                    Ok(Control::Levels(codes, levels.len()))
                }
            }
        };
        let placed = |(at, name)| control(name).map_err(|error| error.at(format!("adjust.{at}")));
        let controls: Vec<_> = self
            .adjust
            .iter()
            .enumerate()
            .map(placed)
            .collect::<Result<_, _>>()?;
        match controls.iter().map(Control::width).sum::<usize>() {
            0..=MAX_CONTROLS => Ok(controls),
            width => Err(StageError::new(format!("the controls have {width} columns and levels, and at most {MAX_CONTROLS} are allowed"))
                .at("adjust")
                .hint("join some levels, or check that a column of numbers was not read as text")),
        }
    }
}

/// Notes what is known of each difference of which a side comes from a search that may have missed.
fn bound_differences(differences: &mut [Row], sides: [&[Row]; 2]) {
    for row in differences
        .iter_mut()
        .filter(|row| row.finding.value.is_some())
    {
        let findings = sides.map(|side| {
            side.iter()
                .find(|own| own.key() == row.key())
                .map(|own| &own.finding)
        });
        let Some(search) = findings
            .iter()
            .flatten()
            .find_map(|finding| finding.note.search())
        else {
            continue;
        };
        let [first, second] = findings.map(|finding| {
            let (value, note) = finding.map_or((0.0, Note::default()), |own| {
                (own.value.unwrap_or_default(), own.note.clone())
            });
            note.range(value, row.statistic.name())
                .unwrap_or((value, value))
        });
        let (low, high) = (second.0 - first.1, second.1 - first.0);
        let clauses = &mut row.finding.note.0;
        clauses.extend([Clause::Inexact(search), Clause::EitherWay]);
        clauses.extend(low.is_finite().then_some(Clause::AtLeast(low)));
        clauses.extend(high.is_finite().then_some(Clause::AtMost(high)));
    }
}
