//! The search for everybody's best role model.
//!
//! People keep their own groups. So if the model reads groups, a role model offers the score that
//! the person would get with the role model's features: a counterfactual, which is the same for all
//! who share their groups. Each such stratum gets a search of its own.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::effort::{EffortSettings, progress, rank_groups, ranks_attribute};
use super::rounds::Scored;
use effortlab_doubt::DoubtName;
use effortlab_methods::fairness::effort::{self, Benefit, BestMoves, Goal, Pruning, Rows, Who};
use effortlab_model::Model;
use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::population::{Population, Roles};
use itertools::Itertools;

/// Set to `off`, this makes the search screen every pair. Results stay the same, so it is in no key.
const PRUNING_VARIABLE: &str = "EFFORTLAB_PRUNING";

/// Who can be a person's role model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RoleModels {
    /// Any peer whose features the person can reach. The person keeps their own groups.
    Any,
    /// Only peers in the person's own group, under every protected attribute.
    OwnGroup,
}

#[derive(Clone, Copy)]
pub struct RoleModelSearch<'a> {
    pub effort: &'a EffortSettings,
    pub who: Who,
    pub role_models: Option<RoleModels>,
    /// In a later round, people may rightly have run out of role models.
    pub is_first_round: bool,
}

impl RoleModelSearch<'_> {
    /// Finds the best move of each of `people` among `peers`, for each goal.
    pub fn run(
        &self,
        model: &Model,
        [people, peers]: [Scored; 2],
        goals: &[Goal],
        context: &Context,
    ) -> Result<BestMoves, StageError> {
        let roles = people.people.roles();
        self.require_suitable(model, roles)?;
        let attribute = ranks_attribute(roles, self.effort.ranks.as_deref(), "effort.ranks")?;
        let costs = self
            .effort
            .model(roles, attribute.map(|index| &roles.attributes[index]))?;
        let own = self.benefits(model, people.people, people.scores)?;
        let own = self.who.select(&own, people.scores, people.people.labels());
        let own_groups = rank_groups(people.people, attribute);
        let their_groups = rank_groups(peers.people, attribute);
        if let Some(attribute) = attribute {
            for (group, name) in (0..).zip(&roles.attributes[attribute].groups) {
                if own_groups.contains(&group) && !their_groups.contains(&group) {
                    context.note("without peers, and so in no effort measure", name);
                }
            }
        }
        let pruning = match std::env::var_os(PRUNING_VARIABLE) {
            Some(value) if value == "off" => Pruning::Off,
            _ => Pruning::On,
        };
        let search = |own: &[f64], theirs: &[f64]| {
            let people = Rows {
                features: people.people.features(),
                groups: &own_groups,
                benefits: own,
                weights: people.people.weights(),
            };
            let peers = Rows {
                features: peers.people.features(),
                groups: &their_groups,
                benefits: theirs,
                weights: peers.people.weights(),
            };
            effort::search(&costs, people, peers, goals, pruning, &progress(context))
        };
        // A column of scores cannot say what somebody would get in the place of a peer from another group.
        let role_models = self.role_models.unwrap_or(match model.score_column() {
            Some(_) => RoleModels::OwnGroup,
            None => RoleModels::Any,
        });
        let mut found: Option<BestMoves> = None;
        if model.reads_groups(people.people) || role_models == RoleModels::OwnGroup {
            for (groups, members) in strata(people.people) {
                let mut searched = vec![f64::NAN; own.len()];
                members.iter().for_each(|&row| searched[row] = own[row]);
                let offered = match role_models {
                    RoleModels::OwnGroup => {
                        let mut offered = self.benefits(model, peers.people, peers.scores)?;
                        let strangers = (0..offered.len())
                            .filter(|row| groups_of(peers.people, *row) != groups);
                        strangers.for_each(|row| offered[row] = f64::NAN);
                        offered
                    }
                    RoleModels::Any => {
                        let scores =
                            model.predict(&peers.people.in_groups_of(people.people, &members)?)?;
                        self.benefits(model, peers.people, &scores)?
                    }
                };
                let moves = search(&searched, &offered)?;
                found = Some(match found {
                    Some(earlier) => earlier.merge(moves),
                    None => moves,
                });
            }
        }
        let found = match found {
            Some(found) => found,
            None => search(&own, &self.benefits(model, peers.people, peers.scores)?)?,
        };

        let budgets =
            Vec::from_iter((0..goals.len()).filter(|goal| matches!(goals[*goal], Goal::Budget(_))));
        let moves = |&goal: &usize| {
            (0..own.len()).any(|row| {
                found
                    .best(row, goal)
                    .is_some_and(|best| best.peer.is_some())
            })
        };
        // Under a model that scores everybody alike there is nothing to gain, at any budget.
        if self.is_first_round
            && !budgets.is_empty()
            && !budgets.iter().any(moves)
            && !peers.scores.iter().all_equal()
        {
            context.raise(DoubtName::NobodyCanMove.doubt(
                "no effort budget lets anybody reach a better role model",
                "raise the budget",
            ))?;
        }
        Ok(found)
    }

    fn require_suitable(&self, model: &Model, roles: &Roles) -> Result<(), StageError> {
        for (place, compares) in [
            ("who", self.who != Who::All),
            ("effort.benefit", self.effort.benefit != Benefit::Prediction),
        ] {
            if compares && model.prefers_low_scores() {
                let message = "this compares scores with labels, but the model accepts low scores";
                return Err(StageError::new(message)
                    .at(place)
                    .hint("leave the setting at its default"));
            }
            if compares && roles.label.is_none() {
                let message = "this compares predictions with labels, but the population has none";
                return Err(StageError::new(message)
                    .at(place)
                    .hint("name a `label` in `prepare`"));
            }
        }
        if roles.features.is_empty() {
            let message = "effort is the cost of changing features, but the population has none";
            return Err(StageError::new(message)
                .at("data")
                .hint("list `features` in `prepare`"));
        }
        Ok(())
    }

    fn benefits(
        &self,
        model: &Model,
        people: &Population,
        scores: &[f64],
    ) -> Result<Vec<f64>, StageError> {
        people.require_complete()?;
        let signed = Vec::from_iter(scores.iter().map(|&score| model.benefit(score)));
        let (benefit, risk_aversion) = (self.effort.benefit, self.effort.risk_aversion);
        let values = benefit.values(&signed, people.labels(), risk_aversion);
        values.map_err(|error| StageError::from(error).at("effort"))
    }
}

fn groups_of(people: &Population, row: usize) -> Vec<u32> {
    let attributes = 0..people.roles().attributes.len();
    attributes
        .map(|attribute| people.groups(attribute)[row])
        .collect()
}

/// The rows of each combination of groups.
fn strata(people: &Population) -> BTreeMap<Vec<u32>, Vec<usize>> {
    let mut strata = BTreeMap::<_, Vec<usize>>::new();
    for row in 0..people.len() {
        strata.entry(groups_of(people, row)).or_default().push(row);
    }
    strata
}
