//! The output of `effortlab diff`: the changed metrics, grouped by cause.

use super::drift::{Drift, MetricChange};
use crate::report::number::counted;

impl Drift {
    /// For a terminal.
    pub fn to_text(&self) -> String {
        let mut lines = Vec::new();
        let mut groups: Vec<(&[String], Vec<&MetricChange>)> = Vec::new();
        for moved in &self.moved {
            match groups
                .iter_mut()
                .find(|(causes, _)| *causes == moved.causes)
            {
                Some((_, members)) => members.push(moved),
                None => groups.push((&moved.causes, vec![moved])),
            }
        }
        for (causes, members) in &groups {
            lines.extend(causes.iter().cloned());
            let width = members
                .iter()
                .map(|moved| moved.metric.chars().count())
                .max()
                .unwrap_or(0);
            for of_task in members.chunk_by(|left, right| left.task == right.task) {
                lines.push(format!("  {}", of_task[0].task));
                for moved in of_task {
                    let [before, after, difference] = moved.texts();
                    lines.push(
                        format!(
                            "    {:width$}  {before:>9} → {after:<9}  {difference}",
                            moved.metric
                        )
                        .trim_end()
                        .to_owned(),
                    );
                }
            }
            lines.push(String::new());
        }
        let mut without_effect = Vec::new();
        let causes = self.origins.iter().flat_map(|origin| &origin.causes);
        super::add_new(
            &mut without_effect,
            causes.filter(|cause| !groups.iter().any(|(causes, _)| causes.contains(cause))),
        );
        lines.extend(
            without_effect
                .iter()
                .map(|cause| format!("moved no metric: {cause}")),
        );
        lines.extend(self.added.iter().map(|task| format!("added: {task}")));
        lines.extend(self.removed.iter().map(|task| format!("removed: {task}")));

        let mut total = format!(
            "{} moved; {} of {} gave other results",
            counted(self.moved.len(), "metric"),
            self.diverged,
            counted(self.compared, "task")
        );
        if self.unaffected > 0 {
            total += &format!("; {} had other settings but equal results", self.unaffected);
        }
        if self.not_compared > 0 {
            total += &format!("; {} not compared for lack of data", self.not_compared);
        }
        lines.push(total + ".");
        super::printable(&lines)
    }
}
