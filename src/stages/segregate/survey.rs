//! Computes every index on one round of a population.

use super::{Index, Segregate};
use crate::fairness::segregation::areas::Census;
use crate::fairness::segregation::clustering::{Clustering, Sample, clustering};
use crate::fairness::segregation::distance::Space;
use crate::fairness::segregation::{self, centralization};
use crate::fairness::statistics::{Finding, Statistic};
use crate::stage::{Context, StageError};
use crate::stages::evaluate::effort::{changes, rank_groups, ranks_attribute, watch};
use crate::stages::evaluate::summary::with_finding;
use crate::table::metrics::Metric;
use crate::table::population::Population;

/// How many standard errors a 95% interval reaches to either side.
const REACH: f64 = 1.96;

/// What `centralization` compares.
pub struct Centre {
    pub scores: Vec<f64>,
    pub low_is_better: bool,
    pub cutoff: Option<f64>,
}

impl Centre {
    fn share_within(&self, protected: &[bool]) -> segregation::Index {
        let cutoff = self
            .cutoff
            .ok_or("there is no value to take the cut-off from")?;
        let sign = if self.low_is_better { -1.0 } else { 1.0 };
        let scores: Vec<f64> = self.scores.iter().map(|score| sign * score).collect();
        centralization(&scores, protected, sign * cutoff)
    }
}

pub struct Survey<'a> {
    pub settings: &'a Segregate,
    pub people: &'a Population,
    pub ranks: Option<&'a str>,
    pub focal: &'a [u32],
    pub centre: Option<&'a Centre>,
}

impl Survey<'_> {
    pub fn run(&self, round: Option<i64>, context: &Context) -> Result<Vec<Metric>, StageError> {
        let Self {
            settings, people, ..
        } = *self;
        let changes = changes(people.roles());
        let rank_groups = rank_groups(
            people,
            ranks_attribute(people.roles(), self.ranks, "ranks")?,
        );
        let mut space = None;
        if settings.indices.contains(&Index::Clustering) || !self.focal.is_empty() {
            people.require_complete()?;
            space = Some(Space::new(
                &changes,
                people.features(),
                people.labels(),
                &rank_groups,
            ));
        }
        let areas = match (&settings.area, &space) {
            (Some(column), _) => Some(
                people
                    .categories(column)
                    .map_err(|error| StageError::from(error).at("area"))?
                    .1,
            ),
            (None, Some(space)) => space.nearest(self.focal, &watch(context))?,
            (None, None) => None,
        };

        let mut rows = Vec::new();
        for (place, attribute) in people.roles().attributes.iter().enumerate() {
            let groups = people.groups(place);
            let census = areas
                .as_ref()
                .map(|areas| Census::new(areas, groups, attribute.groups.len()));
            let census = census
                .as_ref()
                .ok_or("nobody copied a role model in round 1, so there are no areas");
            let protected = attribute.protected.unwrap_or_default();
            let members: Vec<bool> = groups
                .iter()
                .map(|&group| group as usize == protected)
                .collect();
            let mut sizes = vec![0; attribute.groups.len().max(1)];
            groups.iter().for_each(|&group| sizes[group as usize] += 1);
            for &index in &settings.indices {
                let compared = match (index.needs_protected(), attribute.protected) {
                    (false, _) => sizes.clone(),
                    (true, Some(_)) => vec![sizes[protected], people.len() - sizes[protected]],
                    (true, None) => continue,
                };
                let exact = |value: segregation::Index| Finding {
                    n: Some(people.len()),
                    ..value.map_or_else(Finding::undefined, |value| Finding {
                        value: Some(value),
                        ..Finding::default()
                    })
                };
                let finding = match index {
                    _ if compared
                        .iter()
                        .any(|size| (1..settings.suppress).contains(size)) =>
                    {
                        Finding::suppressed(format_args!(
                            "a group has fewer than {} people",
                            settings.suppress
                        ))
                    }
                    Index::Atkinson => {
                        exact(census.and_then(|census| census.atkinson(protected, settings.beta)))
                    }
                    Index::AtkinsonPrinted => exact(
                        census.and_then(|census| census.atkinson_printed(protected, settings.beta)),
                    ),
                    Index::Dissimilarity => {
                        exact(census.and_then(|census| census.dissimilarity(protected)))
                    }
                    Index::Isolation => {
                        exact(census.and_then(|census| census.isolation(protected)))
                    }
                    Index::Gini => exact(census.and_then(Census::gini)),
                    Index::Theil => exact(census.and_then(Census::theil)),
                    Index::Centralization => exact(
                        self.centre
                            .ok_or("there are no predictions")
                            .and_then(|centre| centre.share_within(&members)),
                    ),
                    Index::Clustering => {
                        match self.clustering(space.as_ref(), &members, context)? {
                            Ok(found) if found.measured < people.len() => {
                                estimate(found, people.len())
                            }
                            found => exact(found.map(|found| found.value)),
                        }
                    }
                };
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

    fn clustering(
        &self,
        space: Option<&Space>,
        protected: &[bool],
        context: &Context,
    ) -> Result<Result<Clustering, &'static str>, StageError> {
        let Some(space) = space else {
            return Ok(Err("there are no distances"));
        };
        let rule = self.settings.clustering;
        let sample = (self.people.len() > rule.exact_up_to).then_some(Sample {
            size: rule.sample,
            seed: rule.seed,
        });
        Ok(clustering(space, protected, sample, &watch(context))?)
    }
}

fn estimate(
    Clustering {
        value,
        error,
        measured,
    }: Clustering,
    people: usize,
) -> Finding {
    Finding {
        value: Some(value),
        n: Some(people),
        interval: Some([value - REACH * error, value + REACH * error]),
        note: Some(format!(
            "estimate from a sample of {measured} people; standard error {error:.1e}"
        )),
    }
}
