//! Impact ratios: each group's rate over the highest group's, as the four-fifths rule takes them.

use super::{Cell, Finding, Means, Row, Rules, Sample, Statistic, reference};
use crate::fairness::measures::PerPerson;
use effortlab_note::{Clause, Undefined};

impl Sample<'_> {
    /// A row for each judged group. One under `min_group` gets no ratio, and is not the highest.
    pub fn impact_ratios(&self, measure: &PerPerson, rules: &Rules) -> Vec<Row> {
        let means = Means::new(measure, self, rules, 0);
        let mut rows = Vec::new();
        for (index, (grouping, cells)) in self.groupings.iter().zip(&means.by_grouping).enumerate()
        {
            let counts = |cell: &Cell| cell.n >= rules.min_group;
            let judged = || grouping.judged().map(|group| (group, &cells[group]));
            let rates = judged().filter(|(_, cell)| counts(cell));
            let rates = rates.filter_map(|(group, cell)| Some((group, cell.mean.ok()?)));
            let highest = rates.reduce(|best, next| if next.1 > best.1 { next } else { best });
            for (group, cell) in judged() {
                let finding = match highest {
                    _ if cell.mean.is_err() => cell.finding(rules),
                    Some((highest, _)) if counts(cell) => {
                        let mut ratio =
                            reference::ratio(cells, grouping.names, [group, highest], rules);
                        if let (Some(_), Some(clause)) = (ratio.value, ratio.note.0.first_mut()) {
                            *clause = Clause::HighestRate(grouping.names[highest].clone());
                        }
                        ratio
                    }
                    _ => Finding {
                        n: Some(cell.n),
                        ..Finding::undefined(Undefined::FewerThan(rules.min_group))
                    },
                };
                rows.push(Row {
                    grouping: Some(index),
                    statistic: Statistic::Group,
                    group: Some(group),
                    finding,
                });
            }
        }
        rows
    }
}
