//! Computes every measure on one round of a population.

use std::borrow::Cow;

use super::measure::Measure;
use super::people::PeopleTable;
use super::role_models::RoleModelSearch;
use super::rounds::{Scored, predict};
use super::summary;
use crate::fairness::Interrupted;
use crate::fairness::effort::{BestMoves, Goal};
use crate::fairness::measures::{self, PerPerson};
use crate::fairness::note::Search;
use crate::fairness::statistics::{Row, Rules, Sample};
use crate::model::{Model, movability_warnings};
use crate::recourse::Norm;
use crate::stage::{Context, StageError};
use crate::table::Table;
use crate::table::metrics::Metric;
use crate::table::population::{Attribute, Population};

pub struct AuditSettings<'a> {
    pub measures: &'a [Measure],
    pub search: RoleModelSearch<'a>,
    pub norm: Norm,
    pub rules: Rules,
}

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub people: &'a Population,
    /// `None` if the people are their own peers.
    pub peers: Option<&'a Population>,
    pub model: Option<&'a Model>,
    pub round: Option<i64>,
}

/// The metrics, and the table with a row for each person.
pub fn run(
    settings: &AuditSettings,
    inputs: Inputs,
    context: &Context,
) -> Result<(Vec<Metric>, Table), StageError> {
    let mut audit = Audit {
        settings,
        sample: summary::sample(inputs.people),
        inputs,
        scores: Vec::new(),
        accepted: Vec::new(),
        search: None,
        improved: Vec::new(),
        metrics: Vec::new(),
        table: PeopleTable::new(inputs.people, inputs.round),
    };
    if let Some(model) = inputs.model {
        audit.apply(model, context)?;
    }
    for (index, measure) in settings.measures.iter().enumerate() {
        for at in measure.levels() {
            if measure.uses_action_set() {
                // A curve may start from a budget of 0.
                let budget = at.filter(|at| *at > 0.0 || measure.levels().len() == 1);
                movability_warnings(inputs.people, budget)
                    .into_iter()
                    .for_each(|warning| context.warn(warning));
            }
            if context.cancelled() {
                return Err(Interrupted.into());
            }
            audit
                .compute(measure, at)
                .map_err(|error| error.at(format!("measures.{index}")))?;
        }
    }
    Ok((audit.metrics, audit.table.finish()?))
}

struct Audit<'a> {
    settings: &'a AuditSettings<'a>,
    sample: Sample<'a>,
    inputs: Inputs<'a>,
    scores: Vec<f64>,
    accepted: Vec<bool>,
    search: Option<(Vec<Goal>, BestMoves)>,
    improved: Vec<Improved>,
    metrics: Vec<Metric>,
    table: PeopleTable<'a>,
}

/// Who would be accepted after their best move within a budget.
struct Improved {
    budget: f64,
    accepted: Vec<bool>,
    exact: bool,
}

impl<'a> Audit<'a> {
    /// Scores the people, and finds the role models of all the effort measures in one search.
    fn apply(&mut self, model: &Model, context: &Context) -> Result<(), StageError> {
        let people = self.inputs.people;
        self.scores = predict(model, people, context)?;
        self.table.numbers("prediction", &self.scores);
        if model.is_classifier() {
            self.accepted = model.decisions(&self.scores);
            self.table.flags("accepted", &self.accepted);
        }
        let mut goals = Vec::new();
        for measure in self.settings.measures {
            goals.extend(measure.levels().iter().filter_map(|at| measure.goal(*at)));
        }
        if goals.is_empty() {
            return Ok(());
        }
        let own = Scored {
            people,
            scores: &self.scores,
        };
        let their_scores;
        let peers = match self.inputs.peers {
            Some(peers) => {
                require_same_coding(people, peers)?;
                their_scores = predict(model, peers, context)?;
                Scored {
                    people: peers,
                    scores: &their_scores,
                }
            }
            None => own,
        };
        let found = self
            .settings
            .search
            .run(model, [own, peers], &goals, context)?;
        self.table.role_models(&found, peers.people);
        self.search = Some((goals, found));
        Ok(())
    }

    fn compute(&mut self, measure: &Measure, at: Option<f64>) -> Result<(), StageError> {
        let name = measure.name();
        let mut remark = None;
        let values = match measure {
            Measure::BaseRate => measures::base_rate(self.classes(name)?),
            Measure::MeanLabel => measures::mean_label(self.labels(name)?),
            Measure::MeanPrediction => measures::mean_prediction(&self.scores),
            Measure::Mae => measures::absolute_error(&self.scores, &self.targets(name)?),
            Measure::Mse => measures::squared_error(&self.scores, &self.targets(name)?),
            Measure::PositiveResidual => {
                measures::positive_residual(&self.scores, &self.targets(name)?)
            }
            Measure::NegativeResidual => {
                measures::negative_residual(&self.scores, &self.targets(name)?)
            }
            Measure::ErrorRate => measures::error_rate(self.decisions(name)?, self.classes(name)?),
            Measure::DemographicParity => measures::acceptance(self.decisions(name)?),
            Measure::ImpactRatio => return self.compute_impact_ratios(name),
            Measure::EqualOpportunity => self.acceptance_given(true, name)?,
            Measure::FalsePositiveRate => self.acceptance_given(false, name)?,
            Measure::EqualizedOdds => return self.compute_equalized_odds(name),
            Measure::EqualRecourse => return self.compute_recourse(name),
            Measure::EffortReward | Measure::BoundedEffort(_) | Measure::ThresholdReward(_) => {
                return self.compute_effort(measure, at);
            }
            Measure::EqualImprovability(_) | Measure::BoundedImprovability(_) => {
                let index = self.improve(at.unwrap_or_default(), name)?;
                let improved = &self.improved[index];
                remark = (!improved.exact).then_some(Search::BestMove.remark());
                match measure {
                    Measure::EqualImprovability(_) => {
                        measures::equal_improvability(&self.accepted, &improved.accepted)
                    }
                    _ => measures::bounded_improvability(&self.accepted, &improved.accepted),
                }
            }
        };
        self.report(name, at, &values, remark);
        Ok(())
    }

    fn compute_effort(&mut self, measure: &Measure, at: Option<f64>) -> Result<(), StageError> {
        let missing = || StageError::new(format!("`{}` needs a model", measure.name()));
        let (goals, found) = self.search.as_ref().ok_or_else(missing)?;
        let index = goals
            .iter()
            .position(|&goal| Some(goal) == measure.goal(at))
            .ok_or_else(missing)?;
        let people = self.inputs.people.len();
        let values = measures::best_move(found, people, index, goals[index]);
        let reachable = matches!(goals[index], Goal::Reward(_))
            .then(|| measures::reachable(found, people, index));
        self.report(measure.name(), at, &values, None);
        if let Some(reachable) = reachable {
            self.report("reachable", at, &reachable, None);
        }
        Ok(())
    }

    fn compute_impact_ratios(&mut self, name: &str) -> Result<(), StageError> {
        let rates = match self.inputs.model {
            Some(_) => measures::acceptance(self.decisions(name)?),
            None => measures::base_rate(self.classes(name)?),
        };
        let rows = self.sample.impact_ratios(&rates, &self.settings.rules);
        self.add_rows(name, None, rows);
        Ok(())
    }

    fn compute_equalized_odds(&mut self, name: &str) -> Result<(), StageError> {
        let parts = [
            self.acceptance_given(true, name)?,
            self.acceptance_given(false, name)?,
        ];
        let rows = self.sample.summarise_worst(&parts, &self.settings.rules);
        self.add_rows(name, None, rows);
        Ok(())
    }

    fn compute_recourse(&mut self, name: &str) -> Result<(), StageError> {
        let model = self.classifier(name)?;
        let found = model.recourse(self.inputs.people, self.settings.norm)?;
        let remark = (found.approximate).then_some(Search::LeastChange.remark());
        let efforts = measures::recourse(&self.accepted, &found.efforts);
        self.report(name, None, &efforts, remark);
        let stuck = measures::no_recourse(&self.accepted, &found.efforts);
        self.report("no_recourse", None, &stuck, remark);
        Ok(())
    }

    /// The place in `improved` of this budget, which measures share.
    fn improve(&mut self, budget: f64, name: &str) -> Result<usize, StageError> {
        if let Some(index) = (self.improved.iter()).position(|known| known.budget == budget) {
            return Ok(index);
        }
        let model = self.classifier(name)?;
        let improvement = model.improve(self.inputs.people, budget, self.settings.norm)?;
        if self.improved.is_empty() {
            self.table.improvement(&improvement);
        }
        self.improved.push(Improved {
            budget,
            accepted: model.decisions(&improvement.scores),
            exact: improvement.exact,
        });
        Ok(self.improved.len() - 1)
    }

    fn report(&mut self, name: &str, at: Option<f64>, values: &PerPerson, remark: Option<&str>) {
        let mut rows = self.sample.summarise(values, &self.settings.rules);
        if let Some(remark) = remark {
            rows.iter_mut()
                .for_each(|row| row.finding = row.finding.clone().noting(remark));
        }
        self.add_rows(name, at, rows);
        self.table.numbers(
            &at.map_or(name.to_owned(), |at| format!("{name}_at_{at}")),
            &values.values,
        );
    }

    fn add_rows(&mut self, name: &str, at: Option<f64>, rows: Vec<Row>) {
        let heading = Metric {
            metric: name.to_owned(),
            at,
            round: self.inputs.round,
            ..Metric::default()
        };
        self.metrics
            .extend(summary::metrics(&heading, self.inputs.people, rows));
    }

    fn acceptance_given(&self, favourable: bool, name: &str) -> Result<PerPerson, StageError> {
        let (decisions, labels) = (self.decisions(name)?, self.classes(name)?);
        Ok(measures::acceptance_given(favourable, decisions, labels))
    }

    fn labels(&self, name: &str) -> Result<&'a [f64], StageError> {
        match self.inputs.people.roles().label {
            Some(_) => Ok(self.inputs.people.labels()),
            None => Err(StageError::new(format!(
                "`{name}` needs labels, but the population has none"
            ))
            .hint("name a `label` in `prepare`")),
        }
    }

    /// What the scores are compared with.
    fn targets(&self, name: &str) -> Result<Cow<'a, [f64]>, StageError> {
        let (labels, people) = (self.labels(name)?, self.inputs.people);
        Ok((self.inputs.model).map_or(labels.into(), |model| model.targets(people)))
    }

    fn classes(&self, name: &str) -> Result<&'a [f64], StageError> {
        let labels = self.labels(name)?;
        if !self.inputs.people.roles().is_classification() {
            return Err(StageError::new(format!(
                "`{name}` needs a label with two classes, but this one is a number"
            ))
            .hint("say which value is `favourable` in `prepare`"));
        }
        Ok(labels)
    }

    fn classifier(&self, name: &str) -> Result<&'a Model, StageError> {
        self.inputs.model.filter(|model| model.is_classifier()).ok_or_else(|| {
            StageError::new(format!("`{name}` needs a model that accepts or rejects, but this one predicts a number"))
                .hint("give the label a `favourable` value in `prepare`, or an outside model an `accept` rule")
        })
    }

    fn decisions(&self, name: &str) -> Result<&[bool], StageError> {
        self.classifier(name).map(|_| &self.accepted[..])
    }
}

/// Ranks compare codes, which two `prepare` stages may assign differently.
fn require_same_coding(people: &Population, peers: &Population) -> Result<(), StageError> {
    let groups = |people: &Population| -> Vec<_> {
        let named = |each: &Attribute| (each.name.clone(), each.groups.clone());
        people.roles().attributes.iter().map(named).collect()
    };
    let differing = if people.roles().features != peers.roles().features {
        "features or levels"
    } else if groups(people) != groups(peers) {
        "groups"
    } else {
        return Ok(());
    };
    Err(
        StageError::new(format!("`peers` and `data` have different {differing}"))
            .at("peers")
            .hint("take both from one `prepare` stage, or list the same levels and groups in each"),
    )
}
