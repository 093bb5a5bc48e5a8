//! Small gathered outputs, for the tests of every crate that selects.

use crate::metrics::{self, Metric};
use crate::{Column, Gathered, Part, Table};
use effortlab_note::Note;

/// Two methods by two seeds, each with an error rate and a ratio for race and for sex.
/// The ratio for race is undefined for `fair` at seed 2.
pub fn audit() -> Gathered {
    let part = |method: &str, seed: i64, error: f64, race: Option<f64>, sex: f64| {
        let row =
            |metric: &str, statistic: &str, attribute: Option<&str>, value: Option<f64>| Metric {
                metric: metric.into(),
                statistic: statistic.into(),
                attribute: attribute.map(Into::into),
                value,
                n: Some(100),
                low: value.map(|value| value - 0.125),
                high: value.map(|value| value + 0.125),
                note: Note::from_text(value.map_or("nobody was rejected", |_| "")),
                ..Metric::default()
            };
        Part {
            labels: vec![
                ("method".into(), method.into()),
                ("seed".into(), seed.into()),
            ],
            table: metrics::table(&[
                row("error_rate", "overall", None, Some(error)),
                row("parity", "ratio", Some("race"), race),
                row("parity", "ratio", Some("sex"), Some(sex)),
            ]),
        }
    };
    let parts = vec![
        part("erm", 1, 0.25, Some(0.5), 1.0),
        part("erm", 2, 0.5, Some(0.75), 0.5),
        part("fair", 1, 0.5, Some(0.875), 1.0),
        part("fair", 2, 0.5, None, 1.0),
    ];
    Gathered {
        parts,
        absent: Vec::new(),
    }
}

/// Four people, with a sex and an age.
pub fn people() -> Gathered {
    let table = Table::new([
        ("sex", Column::texts(["F", "M", "F", "F"].map(Some))),
        ("age", Column::ints([20, 30, 20, 23])),
    ]);
    Gathered {
        parts: vec![Part {
            labels: Vec::new(),
            table: table.unwrap(),
        }],
        absent: Vec::new(),
    }
}
