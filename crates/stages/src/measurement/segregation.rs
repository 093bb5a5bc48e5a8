//! Computes every segregation index on one round of a population.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::effort::{changes, progress, rank_groups, ranks_attribute};
use super::{simulation::ACCEPTED, summary::with_finding};
use effortlab_doubt::DoubtName;
use effortlab_methods::fairness::segregation::clustering::{Clustering, Sample, clustering};
use effortlab_methods::fairness::segregation::{self, centralization};
use effortlab_methods::fairness::segregation::{areas::Census, distance::Space};
use effortlab_methods::fairness::statistics::{Finding, Statistic};
use effortlab_note::{Clause, Reason};
use effortlab_numeric::weights::Weights;
use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::doubt::Use;
use effortlab_table::suppress::HANDFUL;
use effortlab_table::{metrics::Metric, population::Population};
use effortlab_text::suggest::lookalikes;

/// How many standard errors a 95% interval reaches to either side.
const Z_95: f64 = 1.96;

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Index {
    /// Evenness over areas, from 0 to 1, as Massey and Denton define it.
    Atkinson,
    /// The same as Heidari et al. print it, which stays near 1 when there are many areas.
    AtkinsonPrinted,
    /// The share of the protected group that would have to move for all areas to be alike.
    Dissimilarity,
    /// The protected share of the area in which the average protected person lives.
    Isolation,
    /// The Gini index of segregation, over all groups.
    Gini,
    /// Theil's entropy index, over all groups.
    Theil,
    /// The share of the protected group with a prediction better than `cutoff`.
    Centralization,
    /// How much of what is close to a protected person is protected too.
    Clustering,
}

impl Index {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn needs_areas(self) -> bool {
        !matches!(self, Self::Centralization | Self::Clustering)
    }

    pub fn needs_protected(self) -> bool {
        !matches!(self, Self::Gini | Self::Theil)
    }
}

/// The exact index takes quadratic time. An estimate says so in its note, and has a 95% interval for its sampling error.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Estimate {
    /// The most rows for which the index is exact. Default 50,000.
    exact_up_to: usize,
    /// How many people are drawn from the protected group, and again from the rest. At least 30. Default 1,000.
    pub sample: usize,
    /// Random seed for the sample. Default 0.
    seed: u64,
}

impl Default for Estimate {
    fn default() -> Self {
        Self {
            exact_up_to: 50_000,
            sample: 1000,
            seed: 0,
        }
    }
}

/// What `centralization` compares.
pub struct Predictions {
    pub scores: Vec<f64>,
    pub low_is_better: bool,
    pub cutoff: Option<f64>,
}

impl Predictions {
    fn share_within(&self, protected: &[bool], weights: &Weights) -> segregation::Index {
        let cutoff = self.cutoff.ok_or(Reason::NoCutoff)?;
        let sign = if self.low_is_better { -1.0 } else { 1.0 };
        let scores: Vec<f64> = self.scores.iter().map(|score| sign * score).collect();
        centralization(&scores, protected, weights, sign * cutoff)
    }
}

pub struct Segregation<'a> {
    pub indices: &'a [Index],
    pub area: Option<&'a str>,
    pub beta: f64,
    pub clustering: Estimate,
    pub people: &'a Population,
    pub ranks: Option<&'a str>,
    pub focal: &'a [u32],
    pub predictions: Option<&'a Predictions>,
}

impl Segregation<'_> {
    pub fn run(&self, round: Option<i64>, context: &Context) -> Result<Vec<Metric>, StageError> {
        let (people, weights) = (self.people, self.people.weights());
        let n = weights.size(people.len());
        let changes = changes(people.roles());
        let rank_groups = rank_groups(
            people,
            ranks_attribute(people.roles(), self.ranks, "ranks")?,
        );
        let mut space = None;
        if self.indices.contains(&Index::Clustering) || !self.focal.is_empty() {
            people.require_complete()?;
            space = Some(Space::new(
                &changes,
                people.features(),
                people.labels(),
                &rank_groups,
                weights,
            ));
        }
        let areas = match (self.area, &space) {
            (Some(column), _) => {
                context
                    .raise(people.table().doubt([(column, Use::Category)]))
                    .map_err(|error| error.at("area"))?;
                let (names, areas) = people
                    .categories(column)
                    .map_err(|error| StageError::from(error).at("area"))?;
                let doubt = lookalikes(&names).map(|[one, other]| DoubtName::LookalikeGroups.doubt(
                    format!("`{column}` has the areas `{one}` and `{other}`, which differ only in how they are typed"),
                    "join them with `recode` in `prepare`",
                ));
                context.raise(doubt).map_err(|error| error.at("area"))?;
                Some(areas)
            }
            (None, Some(space)) => space.nearest(self.focal, &progress(context))?,
            (None, None) => None,
        };

        let lottery = self.lottery()?;

        let mut rows = Vec::new();
        for (place, attribute) in people.roles().attributes.iter().enumerate() {
            let groups = people.groups(place);
            let census = areas.as_ref().map(|areas| match &lottery {
                Some((sides, shares)) => {
                    Census::new(sides, &groups.repeat(2), attribute.groups.len(), shares)
                }
                None => Census::new(areas, groups, attribute.groups.len(), weights),
            });
            let census = census.as_ref().ok_or(Reason::NoAreas);
            let protected = attribute.protected.unwrap_or_default();
            let members: Vec<bool> = groups
                .iter()
                .map(|&group| group as usize == protected)
                .collect();
            let mut sizes = vec![0; attribute.groups.len().max(1)];
            for (row, &group) in groups.iter().enumerate() {
                sizes[group as usize] += weights.size_of(row);
            }
            for &index in self.indices {
                let compared = match (index.needs_protected(), attribute.protected) {
                    (false, _) => sizes.clone(),
                    (true, Some(_)) => vec![sizes[protected], n - sizes[protected]],
                    (true, None) => continue,
                };
                let exact = |value: segregation::Index| Finding {
                    n: Some(n),
                    ..value.map_or_else(Finding::undefined, |value| Finding {
                        value: Some(value),
                        ..Finding::default()
                    })
                };
                let of_areas =
                    |index: &dyn Fn(&Census) -> segregation::Index| exact(census.and_then(index));
                let mut finding = match index {
                    Index::Atkinson => of_areas(&|census| census.atkinson(protected, self.beta)),
                    Index::AtkinsonPrinted => {
                        of_areas(&|census| census.atkinson_printed(protected, self.beta))
                    }
                    Index::Dissimilarity => of_areas(&|census| census.dissimilarity(protected)),
                    Index::Isolation => of_areas(&|census| census.isolation(protected)),
                    Index::Gini => of_areas(&Census::gini),
                    Index::Theil => of_areas(&Census::theil),
                    Index::Centralization => exact(
                        self.predictions
                            .ok_or(Reason::NoPredictions)
                            .and_then(|predictions| predictions.share_within(&members, weights)),
                    ),
                    Index::Clustering => {
                        match self.clustering(space.as_ref(), &members, context)? {
                            Ok(found) if found.measured < people.len() => estimate(found, n),
                            found => exact(found.map(|found| found.value)),
                        }
                    }
                };
                // Its `n` counts everybody, so this is how suppression and a lock learn of a small group.
                let small = 1..context.suppress.max(HANDFUL);
                let smallest = compared
                    .into_iter()
                    .filter(|size| small.contains(size))
                    .min();
                finding.note.0.extend(smallest.map(Clause::SmallGroup));
                let heading = Metric {
                    metric: index.name().into(),
                    round,
                    attribute: Some(attribute.name.clone()),
                    statistic: Statistic::Overall.name().into(),
                    ..Metric::default()
                };
                rows.push(with_finding(heading, finding));
            }
        }
        Ok(rows)
    }

    /// If the areas are decisions by lottery: everybody among the rejected and again among the accepted, weighted by their chance of each.
    fn lottery(&self) -> Result<Option<(Vec<u32>, Weights)>, StageError> {
        if self.area != Some(ACCEPTED) {
            return Ok(None);
        }
        let chances = self.people.numbers(ACCEPTED)?;
        let parts = itertools::iproduct!(0..2, 0..chances.len());
        let share = |(side, row): (u32, usize)| {
            self.people.weights().of(row) * [1.0 - chances[row], chances[row]][side as usize]
        };
        Ok(chances.iter().any(|chance| chance.fract() > 0.0).then(|| {
            (
                parts.clone().map(|(side, _)| side).collect(),
                Weights::Sampling(parts.map(share).collect()),
            )
        }))
    }

    fn clustering(
        &self,
        space: Option<&Space>,
        protected: &[bool],
        context: &Context,
    ) -> Result<Result<Clustering, Reason>, StageError> {
        let Some(space) = space else {
            return Ok(Err(Reason::NoDistances));
        };
        let rule = self.clustering;
        let sample = (self.people.len() > rule.exact_up_to).then_some(Sample {
            size: rule.sample,
            seed: rule.seed,
        });
        Ok(clustering(space, protected, sample, &progress(context))?)
    }
}

fn estimate(found: Clustering, people: usize) -> Finding {
    let (value, error, measured) = (found.value, found.error, found.measured);
    let finding = Finding {
        value: Some(value),
        n: Some(people),
        interval: Some([value - Z_95 * error, value + Z_95 * error]),
        ..Finding::default()
    };
    finding.with(Clause::Sampled {
        people: measured,
        standard_error: error,
    })
}
