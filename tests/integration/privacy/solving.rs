//! Tries to solve for each suppressed value, as a reader would who knows everybody's groups, or their labels too.
//!
//! Each value is a sum over people, and so a vector with a place for each of their unknowns. A hidden one follows if it lies in the span of the shown ones.

use serde_json::Value as Json;

use super::Dice;
use crate::cache::stress::rounds;
use crate::project::Project;

const LEAST: usize = 5;

/// The span of some vectors, by an orthonormal basis.
#[derive(Default)]
struct Span(Vec<Vec<f64>>);

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

impl Span {
    /// The part of a vector outside the span, at length 1.
    fn outside(&self, mut vector: Vec<f64>) -> Option<Vec<f64>> {
        for unit in &self.0 {
            let along = dot(&vector, unit);
            (vector.iter_mut().zip(unit)).for_each(|(x, unit)| *x -= along * unit);
        }
        let length = dot(&vector, &vector).sqrt();
        (length > 1e-6).then(|| vector.iter().map(|x| x / length).collect())
    }

    fn of(vectors: impl Iterator<Item = Vec<f64>>) -> Self {
        vectors.fold(Self::default(), |mut span, vector| {
            span.0.extend(span.outside(vector));
            span
        })
    }
}

struct Person {
    /// The groups under `a`, `b`, `c` and `ab`, of which `c` merges some of `a`'s.
    groups: [String; 4],
    label: usize,
    accepted: usize,
}

const ATTRIBUTES: [&str; 4] = ["a", "b", "c", "ab"];

fn people(dice: &mut Dice) -> (Vec<Person>, String) {
    let person = |_| {
        let a = dice.pick(&[0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3]);
        let b = dice.pick(&[0, 0, 0, 0, 1, 1, 1, 2]);
        let label = dice.below(2);
        Person {
            groups: [
                format!("a{a}"),
                format!("b{b}"),
                format!("c{}", a / 2),
                format!("a{a} & b{b}"),
            ],
            accepted: if dice.below(4) == 0 { 1 - label } else { label },
            label,
        }
    };
    let people = Vec::from_iter((0..110).map(person));
    let row = |one: &Person| {
        format!(
            "{},{},{}\n",
            one.groups[..3].join(","),
            one.label,
            one.accepted
        )
    };
    let text = "a,b,c,y,d\n".to_owned() + &String::from_iter(people.iter().map(row));
    (people, text)
}

/// Whether the reader knows everybody's label.
#[derive(Clone, Copy, PartialEq)]
enum Labels {
    Known,
    Unknown,
}

/// The factors in a metric's sum of whether a person is a true positive, is a false positive, and has the favourable label.
fn factors(metric: &str) -> [f64; 3] {
    match metric {
        "demographic_parity" => [1.0, 1.0, 0.0],
        "equal_opportunity" | "precision" => [1.0, 0.0, 0.0],
        "false_positive_rate" => [0.0, 1.0, 0.0],
        "error_rate" => [-1.0, 1.0, 1.0],
        "base_rate" => [0.0, 0.0, 1.0],
        _ => unreachable!(),
    }
}

/// The metric whose sum is this one's `n`, or what its `n` lacks of the group's size.
fn counted_by(metric: &str) -> Option<&'static str> {
    match metric {
        "precision" => Some("demographic_parity"),
        "equal_opportunity" | "false_positive_rate" => Some("base_rate"),
        _ => None,
    }
}

struct Reader<'a> {
    people: &'a [Person],
    labels: Labels,
}

impl Reader<'_> {
    /// The sum behind a metric in some groups of a row's attribute, or with none among everybody.
    fn sum(&self, metric: &str, row: &Json, groups: &[&str]) -> Vec<f64> {
        let attribute = ATTRIBUTES.iter().position(|name| row["attribute"] == *name);
        let is_in =
            |one: &Person| groups.is_empty() || groups.contains(&&*one.groups[attribute.unwrap()]);
        let own = |one: &Person| match self.labels {
            Labels::Known => vec![factors(metric)[1 - one.label] * f64::from(is_in(one))],
            Labels::Unknown => factors(metric).map(|x| x * f64::from(is_in(one))).into(),
        };
        self.people.iter().flat_map(own).collect()
    }

    /// The sums that a shown row tells, its own first. A gap and a ratio together tell both their groups' values.
    fn told(&self, row: &Json, rows: &[Json]) -> Vec<Vec<f64>> {
        let (metric, note) = (
            row["metric"].as_str().unwrap(),
            row["note"].as_str().unwrap_or_default(),
        );
        let mut sets = Vec::from_iter(note.split("; ").filter_map(|clause| {
            let (role, name) = clause.split_once(": ")?;
            ["highest", "lowest", "furthest"]
                .contains(&role)
                .then_some(vec![name])
        }));
        let is_between = row["statistic"] == "gap" || row["statistic"] == "ratio";
        sets.extend((!is_between).then(|| Vec::from_iter(row["group"].as_str())));
        let metrics = [metric].into_iter().chain(counted_by(metric));
        let mut sums = Vec::from_iter(
            metrics.flat_map(|metric| sets.iter().map(move |set| self.sum(metric, row, set))),
        );
        // Its `n` is that of the groups that it compares.
        let is_compared = |other: &&Json| {
            let is_left_out = |name: &str| {
                note.split_once("left out")
                    .is_some_and(|(_, list)| list.contains(name))
            };
            other["metric"] == metric
                && other["attribute"] == row["attribute"]
                && other["n"] != 0
                && other["group"]
                    .as_str()
                    .is_some_and(|name| !is_left_out(name))
        };
        let compared = Vec::from_iter(
            rows.iter()
                .filter(is_compared)
                .filter_map(|other| other["group"].as_str()),
        );
        sums.extend(
            counted_by(metric)
                .filter(|_| is_between)
                .map(|count| self.sum(count, row, &compared)),
        );
        sums
    }

    /// The hidden means that follow from the rows that `is_shown`, which are among the unsuppressed `rows`.
    ///
    /// A large group's is hidden only for a small one's sake, which may be no secret to one who knows the labels.
    fn solvable(&self, rows: &[Json], is_shown: impl Fn(usize) -> bool) -> Vec<String> {
        let (shown, hidden): (Vec<_>, Vec<_>) = (0..rows.len()).partition(|at| is_shown(*at));
        let span = Span::of(shown.iter().flat_map(|at| self.told(&rows[*at], rows)));
        let is_known = |sum: &Vec<f64>| dot(sum, sum) > 0.0 && span.outside(sum.clone()).is_none();
        let follows = |row: &&Json| {
            let needed = self.told(row, rows);
            let members = self.sum(
                "demographic_parity",
                row,
                &Vec::from_iter(row["group"].as_str()),
            );
            let members = members.iter().sum::<f64>()
                / if self.labels == Labels::Known {
                    1.0
                } else {
                    2.0
                };
            match row["n"].as_u64().unwrap_or(0) as usize {
                _ if members < LEAST as f64 => needed.iter().any(is_known),
                0 => false,
                1..LEAST => is_known(&needed[0]),
                _ => self.labels == Labels::Unknown && needed.iter().all(is_known),
            }
        };
        let hidden = hidden.into_iter().map(|at| &rows[at]);
        let means =
            hidden.filter(|row| row["statistic"] == "group" || row["statistic"] == "overall");
        means.filter(follows).map(Json::to_string).collect()
    }
}

fn solvable(people: &[Person], rows: &[Json], is_shown: impl Fn(usize) -> bool) -> Vec<String> {
    let readers = [Labels::Known, Labels::Unknown].map(|labels| Reader { people, labels });
    let has_value = |at: usize| is_shown(at) && !rows[at]["value"].is_null();
    readers
        .iter()
        .flat_map(|reader| reader.solvable(rows, has_value))
        .collect()
}

#[test]
fn no_suppressed_metric_follows_from_those_shown() {
    let (mut by_size_alone, mut kept, mut large) = (0, 0, 0);
    for seed in 0..rounds(40, 2000) {
        let mut dice = Dice::new(seed);
        let (people, text) = people(&mut dice);
        let groups = dice.pick(&[
            "a: ",
            "a: , b: ",
            "a: , c: ",
            "a: , b: , c: , ab: {of: [a, b]}",
        ]);
        let mut measures = vec![
            "equal_opportunity",
            "false_positive_rate",
            "error_rate",
            "precision",
            "base_rate",
        ];
        measures.retain(|_| dice.below(2) == 0);
        if measures.is_empty() || dice.below(3) > 0 {
            measures.insert(dice.below(measures.len() + 1), "demographic_parity");
        }
        let (measures, min_group) = (measures.join(", "), dice.pick(&[0, LEAST]));
        let project = Project::new(&format!(
            "version: 1
params: {{stage: 0, report: 0}}
stages:
  rows: {{kind: load, path: data.csv}}
  people: {{kind: prepare, data: rows, label: {{column: y, favourable: 1}}, groups: {{{groups}}}, keep: [d]}}
  fit: {{kind: train, data: people, model: {{type: scores, column: d, accept: {{at_least: 0.5}}}}}}
  audit: {{kind: evaluate, model: fit, data: people, measures: [{measures}], min_group: {min_group}, suppress: $stage}}
  page: {{kind: report, suppress: $report}}
"
        ))
        .with("data.csv", text);
        let whole = project.show("audit");
        let set = format!("{}={LEAST}", dice.pick(&["stage", "report"]));
        let shown = (project
            .effortlab(&["show", "audit", "--json", "--set", &set])
            .exits(0))
        .rows();
        let is_large = |at: usize| whole[at]["n"].as_u64().is_some_and(|n| n >= LEAST as u64);
        let is_shown = |at: usize| !shown[at]["value"].is_null();
        for at in (0..whole.len()).filter(|at| is_shown(*at)) {
            assert!(
                is_large(at) && shown[at] == whole[at],
                "seed {seed}: {}",
                shown[at]
            );
        }
        assert_eq!(solvable(&people, &whole, is_shown), [""; 0], "seed {seed}");

        project.effortlab(&["lock"]).exits(0);
        let lock: Json = serde_json::from_str(&project.read("pipeline.lock")).unwrap();
        let names = lock["stages"]["audit"]["metrics"][0]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let is_locked = |at: usize| {
            let word = |column: &str| match (column, whole[at][column].as_str()?) {
                ("statistic", "group") => None,
                ("metric" | "statistic", word) => Some(word.to_owned()),
                (_, word) => Some(format!("{column}={word}")),
            };
            let words = ["metric", "attribute", "statistic", "group"]
                .into_iter()
                .filter_map(word);
            names.contains(&Vec::from_iter(words).join(" ").into())
        };
        assert_eq!(
            solvable(&people, &whole, is_locked),
            [""; 0],
            "the lock of seed {seed}"
        );

        by_size_alone += solvable(&people, &whole, is_large).len();
        let groups =
            (0..whole.len()).filter(|at| whole[*at]["statistic"] == "group" && is_large(*at));
        large += groups.clone().count();
        kept += groups.filter(|at| is_shown(*at)).count();
    }
    println!(
        "{by_size_alone} values follow if only the small ones are hidden; {kept} of {large} large groups' values stay"
    );
    assert!(by_size_alone > 0 && 2 * kept > large);
}

#[test]
fn no_suppressed_mean_of_rows_follows_from_any_tables_of_its_report() {
    let mut hidden_in_all = 0;
    for seed in 0..rounds(25, 1000) {
        let mut dice = Dice::new(seed);
        let (people, text) = people(&mut dice);
        let choices: [&[usize]; 6] = [&[], &[0], &[1], &[2], &[0, 1], &[1, 2]];
        let tables = [(); 4].map(|()| dice.pick(&choices));
        let section = |(at, keys): (usize, &&[usize])| {
            let rows = Vec::from_iter(keys.iter().map(|key| ATTRIBUTES[*key])).join(", ");
            format!(
                "      - {{title: t{at}, table: {{from: rows, rows: [{rows}], column: d, mean_over: row}}}}\n"
            )
        };
        let sections = String::from_iter(tables.iter().enumerate().map(section));
        let project = Project::new(&format!(
            "version: 1\nstages:\n  rows: {{kind: load, path: data.csv}}\n  page:\n    kind: report\n    suppress: {LEAST}\n    sections:\n{sections}"
        ))
        .with("data.csv", text);
        project.run(&[]);
        let (mut shown, mut hidden) = (Vec::new(), Vec::new());
        for (at, keys) in tables.iter().enumerate() {
            let csv = project.read(&format!("results/pipeline/tables/t{at}.csv"));
            let label = |one: &Person| {
                String::from_iter(keys.iter().map(|key| one.groups[*key].clone() + ","))
            };
            for cell in std::collections::BTreeSet::from_iter(people.iter().map(label)) {
                let sum = Vec::from_iter(people.iter().map(|one| f64::from(label(one) == cell)));
                let mut values = csv
                    .lines()
                    .skip(1)
                    .filter_map(|line| line.strip_prefix(&cell));
                match values.any(|rest| !rest.starts_with(',')) {
                    true => shown.push(sum),
                    false => hidden.push(sum),
                }
            }
        }
        assert!(!shown.is_empty() && shown.iter().all(|sum| dot(sum, sum) >= LEAST as f64));
        let span = Span::of(shown.into_iter());
        hidden_in_all += hidden.len();
        let is_safe = |sum| span.outside(sum).is_some();
        assert!(hidden.into_iter().all(is_safe), "seed {seed}");
    }
    assert!(hidden_in_all > 0);
}

#[test]
fn people_are_counted_and_not_chances_or_draws() {
    let row = |id: usize| match id {
        0 => "rare,0.9,1\n".to_owned(),
        1..=60 => format!("tied,0.5,{}\n", id % 2),
        _ => format!(
            "plain,0.{},{}\n",
            if id > 118 { 9 } else { 1 },
            usize::from(id > 118)
        ),
    };
    let project = Project::new(
        "version: 1
params: {least: 0}
stages:
  rows: {kind: load, path: data.csv}
  people: {kind: prepare, data: rows, label: {column: y, favourable: 1}, groups: {g: }, keep: [s]}
  fit: {kind: train, data: people, model: {type: scores, column: s, accept: {share: 0.05}}}
  audit: {kind: evaluate, model: fit, data: people, measures: [precision, demographic_parity]}
  rule: {kind: decide, model: fit, data: people, rule: max_profit}
  years: {kind: simulate, dynamics: outcome, model: rule, data: people, success: 0.01, failure: -0.01, play: {applicants: 5000}}
  page: {kind: report, suppress: $least}
",
    )
    .with("data.csv", "g,s,y\n".to_owned() + &String::from_iter((0..=120).map(row)));
    let cell = |output: &str, least: &str, metric: &str, group: &str| {
        let rows = project
            .effortlab(&["show", output, "--json", "--set", least])
            .exits(0)
            .rows();
        let found = rows
            .into_iter()
            .find(|row| row["metric"] == metric && row["group"] == group);
        found.unwrap()
    };
    // Of the 6.05 places, three go to the best scores, and the rest by lot among sixty.
    for (output, metric, group, n) in [
        ("audit", "precision", "tied", 3),
        ("rule.metrics", "threshold", "rare", 1),
        ("years", "profit", "rare", 1),
    ] {
        assert_eq!(cell(output, "least=0", metric, group)["n"], n);
        assert!(cell(output, "least=10", metric, group)["value"].is_null());
    }
    assert_eq!(
        cell("audit", "least=10", "demographic_parity", "tied")["n"],
        60
    );
}
