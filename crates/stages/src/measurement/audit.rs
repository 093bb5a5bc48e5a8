//! Computes every measure for each person in one round of a population.

use std::borrow::Cow;

use super::improvability::{self, Improved, Inexact};
use super::measure::{Bins, Measure};
use super::rounds::{Scored, predict};
use super::{actions, people::PeopleTable, role_models::RoleModelSearch};
use effortlab_methods::fairness::effort::{BestMoves, Goal};
use effortlab_methods::fairness::measures::{self, PerPerson};
use effortlab_methods::fairness::statistics::{Basis, Scores};
use effortlab_methods::{fairness::Interrupted, recourse::Norm};
use effortlab_model::Model;
use effortlab_note::Search;
use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::Table;
use effortlab_table::population::{Attribute, Population};

#[derive(Clone, Copy)]
pub struct AuditSettings<'a> {
    pub measures: &'a [Measure],
    pub search: RoleModelSearch<'a>,
    pub norm: Norm,
    pub actions: bool,
    pub improved_score: bool,
}

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub people: &'a Population,
    /// `None` if the people are their own peers.
    pub peers: Option<&'a Population>,
    pub model: Option<&'a Model>,
    pub round: Option<i64>,
}

/// What one metric is computed from.
pub struct Measured {
    pub name: String,
    pub at: Option<f64>,
    pub basis: Basis,
    pub inexact: Option<Inexact>,
    /// The place of its column among the people's.
    column: Option<usize>,
}

pub struct Results<'a> {
    pub measured: Vec<Measured>,
    /// Who is accepted, or without a model who has the favourable label.
    pub rates: Option<PerPerson>,
    people: PeopleTable<'a>,
    pub actions: Option<Table>,
}

impl Results<'_> {
    /// A row for each person.
    pub fn into_people(mut self) -> Result<Table, StageError> {
        for measured in self.measured {
            if let (Some(place), Basis::Mean(each)) = (measured.column, measured.basis) {
                self.people.fill(place, each.values);
            }
        }
        Ok(self.people.finish()?)
    }
}

pub fn run<'a>(
    settings: &AuditSettings<'a>,
    inputs: Inputs<'a>,
    context: &'a Context,
) -> Result<Results<'a>, StageError> {
    let mut audit = Audit {
        settings: *settings,
        context,
        inputs,
        scores: Vec::new(),
        prediction: None,
        accepted: Vec::new(),
        search: None,
        improved: Vec::new(),
        measured: Vec::new(),
        table: PeopleTable::new(inputs.people, inputs.round),
    };
    if let Some(model) = inputs.model {
        audit.apply(model)?;
    }
    for (index, measure) in settings.measures.iter().enumerate() {
        if measure.uses_action_set() {
            let budgets = Vec::from_iter(measure.levels().into_iter().flatten());
            improvability::require_moves(inputs.people, &budgets, context)
                .map_err(|error| error.at(format!("measures.{index}")))?;
        }
        for at in measure.levels() {
            if context.cancelled() {
                return Err(Interrupted.into());
            }
            audit.compute(measure, at).map_err(|error| {
                let own = error
                    .place
                    .clone()
                    .filter(|place| place.starts_with("mean."));
                error.at(format!(
                    "measures.{index}{}",
                    own.map_or(String::new(), |own| format!(".{own}"))
                ))
            })?;
        }
    }
    let actions = settings.actions.then(|| audit.actions()).transpose();
    let rates = match inputs.model {
        Some(model) => model.is_classifier().then(|| PerPerson {
            values: std::mem::take(&mut audit.accepted),
            ..measures::acceptance(&[])
        }),
        None => audit.classes("").ok().map(measures::base_rate),
    };
    if let Some(place) = audit.prediction {
        audit.table.fill(place, audit.scores);
    }
    Ok(Results {
        actions: actions.map_err(|error| error.at("actions"))?,
        measured: audit.measured,
        rates,
        people: audit.table,
    })
}

struct Audit<'a> {
    settings: AuditSettings<'a>,
    context: &'a Context,
    inputs: Inputs<'a>,
    scores: Vec<f64>,
    /// The place of their column.
    prediction: Option<usize>,
    /// Each person's chance of acceptance.
    accepted: Vec<f64>,
    search: Option<(Vec<Goal>, BestMoves)>,
    improved: Vec<Improved>,
    measured: Vec<Measured>,
    table: PeopleTable<'a>,
}

impl<'a> Audit<'a> {
    /// Scores the people, and finds the role models of all the effort measures in one search.
    fn apply(&mut self, model: &Model) -> Result<(), StageError> {
        let (people, context) = (self.inputs.people, self.context);
        let is_first_round = self.inputs.round.is_none_or(|round| round == 0);
        let search = RoleModelSearch {
            is_first_round,
            ..self.settings.search
        };
        self.scores = predict(model, people, context)?;
        self.prediction = Some(self.table.reserve("prediction"));
        if model.is_classifier() {
            self.accepted = model.chances(people, &self.scores)?;
            match model.gives_chances() {
                true => self.table.numbers("accept_chance", &self.accepted),
                false => self.table.flags("accepted", &self.accepted),
            }
            if is_first_round {
                context
                    .raise(model.contradiction(people, &self.scores))
                    .map_err(|error| error.at("data"))?;
            }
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
        let found = search.run(model, [own, peers], &goals, context)?;
        self.table.role_models(&found, peers.people);
        self.search = Some((goals, found));
        Ok(())
    }

    fn compute(&mut self, measure: &Measure, at: Option<f64>) -> Result<(), StageError> {
        let name = measure.name();
        let values = match measure {
            Measure::ImpactRatio | Measure::EqualizedOdds
                if self.inputs.people.roles().attributes.is_empty() =>
            {
                let message = format!("`{name}` compares groups, and the population has none");
                return Err(StageError::new(message).hint("declare `groups` in `prepare`"));
            }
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
            Measure::EqualImprovability(_) => {
                return self.compute_improvability(name, at, measures::equal_improvability);
            }
            Measure::BoundedImprovability(_) => {
                return self.compute_improvability(name, at, measures::bounded_improvability);
            }
            Measure::Brier => {
                measures::squared_error(&self.scores, &self.probability_targets(name)?)
            }
            Measure::LogLoss => measures::log_loss(&self.scores, &self.probability_targets(name)?),
            Measure::Mean(mean) => mean.per_person(
                self.inputs.people,
                [&self.scores, &self.accepted],
                self.context,
            )?,
            Measure::Precision => measures::precision(self.decisions(name)?, self.classes(name)?),
            Measure::Profit(profit) => {
                measures::profit(self.decisions(name)?, self.classes(name)?, profit.loss)
            }
            Measure::Auc => return self.compute_auc(name),
            Measure::Calibration(Bins { bins }) => return self.compute_calibration(name, *bins),
        };
        self.report(name, at, values, None);
        Ok(())
    }

    fn compute_auc(&mut self, name: &str) -> Result<(), StageError> {
        let (labels, model) = (self.classes(name)?.into(), self.classifier(name)?);
        let scores = self
            .scores
            .iter()
            .map(|score| model.benefit(*score))
            .collect();
        self.add(name, None, Basis::Auc(Scores { scores, labels }));
        Ok(())
    }

    fn compute_calibration(&mut self, name: &str, bins: usize) -> Result<(), StageError> {
        let of = Scores {
            scores: self.scores[..].into(),
            labels: self.probability_targets(name)?.into(),
        };
        self.add(name, None, Basis::Calibration(of.clone(), bins));
        for bin in 0..bins {
            let middle = (2 * bin + 1) as f64 / (2 * bins) as f64;
            for (side, name) in ["calibration_label", "calibration_score"]
                .iter()
                .enumerate()
            {
                self.add(
                    name,
                    Some(middle),
                    Basis::Bin {
                        of: of.clone(),
                        bin,
                        bins,
                        side,
                    },
                );
            }
        }
        Ok(())
    }

    fn compute_improvability(
        &mut self,
        name: &str,
        at: Option<f64>,
        measure: fn(&[f64], &[f64]) -> PerPerson,
    ) -> Result<(), StageError> {
        let index = self.improve(at.unwrap_or_default(), name)?;
        let improved = &self.improved[index];
        let inexact = (!improved.exact).then(|| Inexact {
            search: Search::BestMove,
            other_end: improved
                .accepted_at_most
                .as_ref()
                .map(|accepted| measure(&self.accepted, accepted)),
        });
        let values = measure(&self.accepted, &improved.accepted);
        self.report(name, at, values, inexact);
        Ok(())
    }

    fn actions(&self) -> Result<Table, StageError> {
        let (people, round) = (self.inputs.people, self.inputs.round);
        improvability::require_moves(people, &[], self.context)?;
        let model = self.classifier("actions")?;
        let data = [people, self.inputs.peers.unwrap_or(people)];
        actions::table(model, data, self.settings.norm, round, self.context)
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
        self.report(measure.name(), at, values, None);
        if let Some(reachable) = reachable {
            self.report("reachable", at, reachable, None);
        }
        Ok(())
    }

    fn compute_impact_ratios(&mut self, name: &str) -> Result<(), StageError> {
        let rates = match self.inputs.model {
            Some(_) => measures::acceptance(self.decisions(name)?),
            None => measures::base_rate(self.classes(name)?),
        };
        self.add(name, None, Basis::Impact(rates));
        Ok(())
    }

    fn compute_equalized_odds(&mut self, name: &str) -> Result<(), StageError> {
        let parts = [
            self.acceptance_given(true, name)?,
            self.acceptance_given(false, name)?,
        ];
        self.add(name, None, Basis::Worst(parts));
        Ok(())
    }

    fn compute_recourse(&mut self, name: &str) -> Result<(), StageError> {
        let model = self.classifier(name)?;
        let found = model.recourse(self.inputs.people, self.settings.norm)?;
        improvability::note_unfinished("the least change", &found.certainty, self.context);
        let lowest = improvability::lowest_efforts(&found);
        let inexact = |other_end| {
            (!found.is_exact()).then_some(Inexact {
                search: Search::LeastChange,
                other_end,
            })
        };
        let efforts = measures::recourse(&self.accepted, &found.efforts);
        // If somebody may have a change that was not found, the true mean is over other people, and nothing bounds it.
        let are_same_people = |lowest: &&Vec<Option<f64>>| {
            lowest
                .iter()
                .map(Option::is_some)
                .eq(found.efforts.iter().map(Option::is_some))
        };
        let least = lowest
            .as_ref()
            .filter(are_same_people)
            .map(|lowest| measures::recourse(&self.accepted, lowest));
        self.report(name, None, efforts, inexact(least));
        let stuck = measures::no_recourse(&self.accepted, &found.efforts);
        // A search that proves nothing may have missed everybody's change.
        let lowest = lowest.unwrap_or_else(|| vec![Some(0.0); found.efforts.len()]);
        self.report(
            "no_recourse",
            None,
            stuck,
            inexact(Some(measures::no_recourse(&self.accepted, &lowest))),
        );
        Ok(())
    }

    /// The place in `improved` of this budget, which measures share.
    fn improve(&mut self, budget: f64, name: &str) -> Result<usize, StageError> {
        if let Some(index) = (self.improved.iter()).position(|known| known.budget == budget) {
            return Ok(index);
        }
        let model = self.classifier(name)?;
        let (people, limit) = (self.inputs.people, (budget, self.settings.norm));
        let shows_scores = self.settings.improved_score && self.improved.is_empty();
        // Under a lottery a person's chance grows with the score, so only the best move tells it.
        let improved = if shows_scores || model.gives_chances() {
            let (improved, moves, scores) =
                Improved::by_best_moves(model, people, limit, self.context)?;
            if shows_scores {
                self.table.improvement(&moves.features, &scores);
            }
            improved
        } else {
            Improved::by_any_moves(model, (people, &self.accepted), limit, self.context)?
        };
        self.improved.push(improved);
        Ok(self.improved.len() - 1)
    }

    fn report(&mut self, name: &str, at: Option<f64>, values: PerPerson, inexact: Option<Inexact>) {
        let column = at.map_or(name.to_owned(), |at| format!("{name}_at_{at}"));
        self.measured.push(Measured {
            column: Some(self.table.reserve(&column)),
            name: name.to_owned(),
            at,
            basis: Basis::Mean(values),
            inexact,
        });
    }

    fn add(&mut self, name: &str, at: Option<f64>, basis: Basis) {
        self.measured.push(Measured {
            name: name.to_owned(),
            at,
            basis,
            inexact: None,
            column: None,
        });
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

    /// The same, for scores that must be probabilities.
    fn probability_targets(&self, name: &str) -> Result<Cow<'a, [f64]>, StageError> {
        self.classes(name)?;
        match (1..)
            .zip(&self.scores)
            .find(|(_, score)| !(0.0..=1.0).contains(*score))
        {
            Some((row, score)) => {
                let message = format!(
                    "`{name}` needs probabilities from 0 to 1, but row {row} has the score {score}"
                );
                Err(StageError::new(message)
                    .hint("rescale the scores, or use `auc`, which needs only their order"))
            }
            None => self.targets(name),
        }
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

    fn decisions(&self, name: &str) -> Result<&[f64], StageError> {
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
