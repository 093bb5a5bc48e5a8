//! The output of `effortlab diff`: the changed metrics, grouped by cause.

use indexmap::{IndexMap, IndexSet};

use super::drift::{Drift, MetricChange};
use crate::report::number::counted;

impl Drift {
    /// For a terminal.
    pub fn to_text(&self) -> String {
        let mut lines = Vec::new();
        let mut groups: IndexMap<&[String], Vec<&MetricChange>> = IndexMap::new();
        for moved in &self.moved {
            groups.entry(&moved.causes).or_default().push(moved);
        }
        for (causes, members) in &groups {
            lines.extend(causes.iter().cloned());
            let widths = members.iter().map(|moved| moved.metric.chars().count());
            let width = widths.max().unwrap_or(0);
            for of_task in members.chunk_by(|left, right| left.task == right.task) {
                lines.push(format!("  {}", of_task[0].task));
                for moved in of_task {
                    let [before, after, difference] = moved.texts();
                    let name = &moved.metric;
                    let line = format!("    {name:width$}  {before:>9} → {after:<9}  {difference}");
                    lines.push(line.trim_end().to_owned());
                }
            }
            lines.push(String::new());
        }
        let causes = self.origins.iter().flat_map(|origin| &origin.causes);
        for cause in IndexSet::<_>::from_iter(causes) {
            if !groups.keys().any(|causes| causes.contains(cause)) {
                lines.push(format!("moved no metric: {cause}"));
            }
        }
        lines.extend(self.added.iter().map(|task| format!("added: {task}")));
        lines.extend(self.removed.iter().map(|task| format!("removed: {task}")));
        lines.extend(
            self.unlisted
                .iter()
                .map(|name| format!("added: the output {name}")),
        );
        lines.extend(
            self.lost
                .iter()
                .map(|name| format!("removed: the output {name}")),
        );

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
