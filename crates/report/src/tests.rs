//! Tables and figures from small tables whose answers are worked out by hand.

use std::collections::BTreeMap;

use super::chart::{Chart, FigureSettings, Kind};
use super::table::TableSettings;
use super::*;
use effortlab_note::{Clause, Note};
use effortlab_table::metrics::{self, Metric};
use effortlab_table::select::samples::{audit, people};
use effortlab_table::{Absent, Column, Gathered, Part, Table};

const PLAIN: Style = Style {
    labels: &BTreeMap::new(),
    suppress: 0,
    complements: None,
    math: false,
    idle: &|_| {},
};

/// The Markdown, LaTeX and CSV of a table.
fn table(gathered: &Gathered, yaml: &str, style: Style) -> [String; 3] {
    match settings::<TableSettings>(yaml)
        .build(&Caption::default(), gathered, style)
        .unwrap()
        .0
    {
        Exhibit::Table {
            markdown,
            latex,
            csv,
            ..
        } => [markdown, latex, csv],
        other => panic!("{other:?}"),
    }
}

fn build(kind: Kind, gathered: &Gathered, yaml: &str) -> Result<Exhibit, SelectError> {
    let settings: FigureSettings = settings(yaml);
    Chart::new(kind, &settings)
        .build(&Caption::default(), None, &|_| Ok(gathered), PLAIN)
        .map(|(exhibit, _)| exhibit)
}

/// The SVG, CSV and caption of a figure.
fn figure(kind: Kind, gathered: &Gathered, yaml: &str) -> [String; 3] {
    match build(kind, gathered, yaml).unwrap() {
        Exhibit::Figure {
            svg, csv, notes, ..
        } => [svg, csv, notes.join(" ")],
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_table_shows_spread_intervals_and_undefined_values() {
    let [markdown, latex, csv] = table(
        &audit(),
        "{rows: method, columns: attribute, where: {metric: parity}}",
        PLAIN,
    );
    let expected = r"| method | race | sex |
|:--|--:|--:|
| erm | 0.625 ± 0.125 \[0.500, 0.750\] | 0.750 ± 0.250 \[0.625, 0.875\] |
| fair | undefined (1 of 2)<sup>a</sup> | 1.000 ± 0.000 \[0.875, 1.125\] |
";
    assert!(markdown.starts_with(expected), "{markdown}");
    assert!(markdown.contains("over 2 seeds") && markdown.contains("1 of 4 values is undefined."));
    assert!(
        latex.contains(r"erm & $0.625 \pm 0.125$ $[0.500, 0.750]$ &"),
        "{latex}"
    );
    assert!(
        csv.contains("erm,race,0.625,0.125,0.5,0.75,2,0,\n"),
        "{csv}"
    );
    assert!(
        csv.contains("fair,race,,,,,2,1,nobody was rejected\n"),
        "{csv}"
    );
}

#[test]
fn a_small_group_is_in_no_format() {
    let style = Style {
        suppress: 2,
        ..PLAIN
    };
    for text in table(&people(), "{rows: sex, column: age, mean_over: row}", style) {
        assert!(
            text.contains("21") && text.contains("suppressed") && !text.contains("30"),
            "{text}"
        );
    }
}

#[test]
fn an_undefined_value_is_marked_in_every_kind_of_figure() {
    for (kind, channel) in [
        (Kind::Lines, "color"),
        (Kind::Bars, "color"),
        (Kind::Scatter, "color"),
        (Kind::Heatmap, "y"),
    ] {
        let [svg, _, caption] = figure(
            kind,
            &audit(),
            &format!("{{x: method, {channel}: attribute, where: {{metric: parity}}}}"),
        );
        assert!(
            svg.contains(">undefined (1)<") && svg.contains("fair") && !svg.contains("NaN"),
            "{svg}"
        );
        assert_eq!(
            svg.matches("l8 8m0 -8l-8 8").count(),
            2,
            "one cross in the legend and one in the plot"
        );
        assert!(
            caption.contains("1 of 4 values is undefined.")
                && caption.contains("Nobody was rejected")
        );
    }
}

#[test]
fn the_pareto_front_holds_the_points_that_none_beats() {
    let places = [(1, 5), (2, 3), (2, 4), (3, 3), (4, 1), (4, 1), (5, 2)];
    let columns = [
        ("cost", Column::ints(places.map(|place| place.0))),
        ("risk", Column::ints(places.map(|place| place.1))),
    ];
    let parts = vec![Part {
        labels: Vec::new(),
        table: Table::new(columns).unwrap(),
    }];
    let gathered = Gathered {
        parts,
        absent: Vec::new(),
    };
    for (corner, expected) in [
        ("lower-left", "TTFFTTF"),
        ("upper-right", "TFTTFFT"),
        ("upper-left", "TFFFFFF"),
    ] {
        let yaml = format!("{{x: {{column: cost}}, y: risk, every: row, pareto: {corner}}}");
        let [_, csv, _] = figure(Kind::Scatter, &gathered, &yaml);
        let front: String = csv
            .lines()
            .skip(1)
            .map(|line| if line.ends_with("true") { 'T' } else { 'F' })
            .collect();
        assert_eq!(front, expected, "{corner}");
    }
}

#[test]
fn a_histogram_gives_shares_within_each_group() {
    let [_, csv, _] = figure(Kind::Histogram, &people(), "{x: age, color: sex, bins: 2}");
    let expected = "sex,from,to,count,share\nF,20,25,3,1\nF,25,30,0,0\nM,20,25,0,0\nM,25,30,1,1\n";
    assert_eq!(csv, expected);
    assert_eq!(
        figure(Kind::Histogram, &people(), "{x: sex}")[1],
        "sex,count,share\nF,3,0.75\nM,1,0.25\n"
    );
}

#[test]
fn a_figure_hides_nothing_that_varies_and_nothing_that_is_missing() {
    let error = build(Kind::Bars, &audit(), "{x: method, where: {metric: parity}}").unwrap_err();
    assert!(
        error
            .message
            .contains("`attribute` (race, sex) still varies")
    );

    let mut gathered = audit();
    let labels = vec![("method".into(), "census".into())];
    gathered.absent.push(Absent {
        labels,
        reason: "no census file".into(),
    });
    let [.., caption] = figure(
        Kind::Bars,
        &gathered,
        "{x: method, where: {metric: error_rate}}",
    );
    assert!(caption.contains("Incomplete: no census file."), "{caption}");
    let nothing = build(
        Kind::Bars,
        &gathered,
        "{x: metric, where: {method: census}}",
    )
    .unwrap();
    assert!(matches!(nothing, Exhibit::Missing { .. }));
}

#[test]
fn the_groups_behind_a_gap_are_named_only_where_asked_and_warnings_always() {
    let notes = [
        "highest: a; lowest: b",
        "furthest: b; b rests on one person",
    ];
    let estimate = effortlab_table::select::Estimate {
        notes: notes.map(Note::from_text).to_vec(),
        ..Default::default()
    };
    let said = |name_groups| Vec::from_iter(labels::note_sentences(&estimate, name_groups));
    assert_eq!(said(false), ["B rests on one person."]);
    assert_eq!(said(true)[0], "Highest: a; lowest: b.");
}

#[test]
fn a_semicolon_in_a_group_name_leaves_no_fragment_in_a_caption() {
    let row = |statistic: &str, group: Option<&str>, note: Vec<Clause>| Metric {
        metric: "parity".into(),
        statistic: statistic.into(),
        group: group.map(Into::into),
        value: Some(0.5),
        note: Note(note),
        ..Metric::default()
    };
    let note = vec![
        Clause::Highest("a".into()),
        Clause::Lowest("white; other".into()),
        Clause::OnePersonIn("a".into()),
    ];
    let mut gathered = people();
    gathered.parts[0].table = metrics::table(&[
        row("group", Some("white; other"), Vec::new()),
        row("gap", None, note),
    ]);
    let yaml = "{x: metric, where: {statistic: gap}}";
    let [_, csv, caption] = figure(Kind::Bars, &gathered, yaml);
    assert_eq!(caption, "A rests on one person.");
    assert!(
        csv.contains("highest: a; lowest: white; other; a rests on one person"),
        "{csv}"
    );
}

fn settings<T: serde::de::DeserializeOwned>(yaml: &str) -> T {
    serde_yaml::from_str(yaml).unwrap()
}
