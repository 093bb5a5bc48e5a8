//! The metrics of private data that no lock or summary holds.

use crate::{OutputRef, Run};
use effortlab_pipeline::{kind::Shape, language::Fault};
use effortlab_table::metrics::Metric;
use effortlab_table::population::Population;
use effortlab_table::suppress::{self, Headcount};

impl Run {
    /// The positions of those of an output's `rows` that are about a handful of private people, or would give such a value away.
    /// Even the name of a small group may tell of somebody.
    pub fn private_rows(&self, source: OutputRef, rows: &[Metric]) -> Result<Vec<usize>, Fault> {
        let (plan, least) = (&self.plan, self.plan.least_in_lock(source));
        let is_done = plan.suppress(source.task) >= least;
        let people = Err(plan.unsized_metrics(source.task));
        let mut reasons = suppress::withheld(rows, if is_done { 0 } else { least }, people);
        if reasons.iter().any(Option::is_some)
            && let Some(headcount) = self.headcount(source, rows)?
        {
            reasons = suppress::withheld(rows, least, Ok(&headcount));
        }
        let is_private =
            |at: &usize| reasons[*at].is_some() || least > 0 && rows[*at].note.is_suppressed();
        Ok((0..rows.len()).filter(is_private).collect())
    }

    /// Who is in which of the rows' groups, if a stage measured one population. Knowing how they overlap, far fewer values have to go.
    fn headcount(&self, source: OutputRef, rows: &[Metric]) -> Result<Option<Headcount>, Fault> {
        let task = self.plan.task(source.task);
        let inputs = task.inputs.iter().map(|(_, input)| *input);
        let holds_people = |input: &OutputRef| {
            !matches!(
                self.plan.output(*input).shape,
                Shape::Model | Shape::Metrics
            )
        };
        let ([people], true) = (
            &Vec::from_iter(inputs.filter(holds_people))[..],
            task.config.kind.suppresses && rows.iter().all(|row| row.round.is_none()),
        ) else {
            return Ok(None);
        };
        let people = Population::from_table(&self.table(*people)?).ok();
        let headcount = people.and_then(|people| {
            Some(Headcount::of(
                &people,
                &people.segments(task.config.segments()).ok()?,
            ))
        });
        Ok(headcount.filter(|headcount| headcount.has_groups_of(rows)))
    }
}
