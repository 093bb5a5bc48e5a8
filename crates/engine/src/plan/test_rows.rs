//! Finds a choice among models that is made on the rows that are to test it.

use itertools::Itertools;

use super::{OutputRef, Plan, TaskId};
use effortlab_doubt::DoubtName;
use effortlab_pipeline::{kind::Samples, language::Fault};

impl Plan {
    /// A doubt for each stage that chooses on test rows, with its position.
    pub(super) fn find_choices_on_test_rows(&self) -> Vec<(usize, Fault)> {
        let choosers = self
            .tasks()
            .filter(|(_, task)| task.config.kind.samples == Samples::Chooses);
        let doubts = choosers.filter_map(|(id, task)| {
            let used = self
                .inputs(id)
                .filter_map(|metrics| self.measured_rows(metrics.task));
            let tests = Vec::from_iter(
                self.dependants(id)
                    .filter_map(|later| self.measured_rows(later)),
            );
            let rows = used
                .unique()
                .find(|rows| self.are_test_rows(*rows, &tests))?;
            let name = format!("{}.{}", self.entry(rows.task).name, self.output(rows).name);
            let doubt = DoubtName::SelectsOnTest.doubt(
                format!(
                    "the choice is made on `{name}`, so no result on those rows is a test of it"
                ),
                "split the training rows once more, and choose on the `test` of that split",
            );
            Some((
                task.stage,
                Fault::doubt_at(self.entry(id).head.span(), doubt),
            ))
        });
        doubts.unique_by(|(stage, _)| *stage).collect()
    }

    /// Whether the choice is tested on some of these rows; or, if it is tested on no others, they are all that was held out.
    fn are_test_rows(&self, rows: OutputRef, tests: &[OutputRef]) -> bool {
        let divisions = self.divisions(rows);
        let is_held_out = |part: &OutputRef| matches!(self.task(part.task).config.kind.samples, Samples::Divides { held_out } if held_out == self.output(*part).name);
        let overlaps = |test: &OutputRef| {
            let theirs = self.divisions(*test);
            // Two divisions of one whole deal its rows out without regard to each other.
            let is_crossed = itertools::iproduct!(divisions.windows(2), theirs.windows(2)).any(
                |(own, other)| {
                    own[1] == other[1] && own[0].task != other[0].task && is_held_out(&other[0])
                },
            );
            is_crossed
                || theirs.iter().any(is_held_out)
                    && (theirs.contains(&rows) || divisions.contains(test))
        };
        tests.iter().any(overlaps) || tests.is_empty() && divisions.len() == 2 && is_held_out(&rows)
    }

    /// Some rows, those that they were divided from, and so on to the whole.
    fn divisions(&self, rows: OutputRef) -> Vec<OutputRef> {
        let whole = |part: &OutputRef| {
            let is_part = matches!(
                self.task(part.task).config.kind.samples,
                Samples::Divides { .. }
            );
            self.data(part.task).filter(|_| is_part)
        };
        std::iter::successors(Some(rows), whole).collect()
    }

    fn measured_rows(&self, id: TaskId) -> Option<OutputRef> {
        self.data(id)
            .filter(|_| self.task(id).config.kind.samples == Samples::Measures)
    }

    fn data(&self, id: TaskId) -> Option<OutputRef> {
        let mut inputs = self.task(id).inputs.iter();
        let rows = inputs.find(|(port, _)| port == "data")?.1;
        // A filter of some part counts as that part. Two of a whole may hold different people.
        let is_filtered = self.task(rows.task).config.kind.samples == Samples::Filters;
        let part = is_filtered.then(|| self.data(rows.task)).flatten();
        Some(
            part.filter(|part| {
                matches!(
                    self.task(part.task).config.kind.samples,
                    Samples::Divides { .. }
                )
            })
            .unwrap_or(rows),
        )
    }
}
