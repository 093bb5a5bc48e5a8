use std::collections::BTreeMap;

use proptest::{prelude::*, test_runner::RngSeed};
use serde::Deserialize;

use super::*;
use effortlab_table::Value;

fn parse(text: &str) -> Result<Node, Faults> {
    let mut faults = Faults::default();
    let node = Node::parse(&Document::new("test.yaml", "", text), &mut faults)?;
    faults.or(node)
}

fn params(text: &str) -> BTreeMap<String, Node> {
    let node = parse(text).unwrap();
    node.pairs()
        .iter()
        .map(|(key, value)| (key.key().to_owned(), value.clone()))
        .collect()
}

fn filled(given: &str, text: &str) -> Result<String, String> {
    let scope = Scope {
        params: &params(given),
        point: &[],
    };
    scope
        .resolve(&parse(text).unwrap())
        .map(|node| node.to_flow())
        .map_err(|f| f.to_string())
}

fn points(text: &str) -> Result<Vec<String>, String> {
    let mut faults = Faults::default();
    let scope = Scope {
        params: &BTreeMap::new(),
        point: &[],
    };
    let points = matrix::points(&parse(text).unwrap(), scope, &mut faults);
    faults
        .or(points.iter().map(|point| matrix::describe(point)).collect())
        .map_err(|f| f.to_string())
}

fn labels(range: &str) -> String {
    points(&format!("matrix: {{x: {range}}}"))
        .unwrap()
        .join(" ")
        .replace("x=", "")
}

#[test]
fn words_and_codes_stay_text() {
    for text in [
        "no", "NO", "yes", "on", "off", "y", "n", "06037", "007", "1_000", "1:30", "-", "...",
        "1.2.3",
    ] {
        assert_eq!(yaml::scalar(text), Value::from(text));
    }
    assert_eq!(yaml::scalar("1e-3"), yaml::scalar("0.001"));
    assert_eq!(yaml::scalar("1e-3"), Value::Float(0.001));
    assert_eq!(yaml::scalar("-12"), Value::Int(-12));
    assert_eq!(yaml::scalar("true"), Value::Bool(true));
    assert_eq!(yaml::scalar("~"), Value::Null);
}

#[test]
fn a_repeated_key_shows_both_places() {
    let faults = parse("é: 1\nb: 2\né: 3\n").unwrap_err();
    let places: Vec<_> = faults.sorted()[0]
        .places
        .iter()
        .map(|(span, _)| span.position())
        .collect();
    assert_eq!(places, [(3, 1), (1, 1)]);
}

#[test]
fn written_keys_beat_merged_ones_and_earlier_merges_later_ones() {
    let node = parse("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}").unwrap();
    assert_eq!(
        node.get("c").unwrap().to_flow(),
        r#"{"y": 1, "z": 2, "x": 3}"#
    );
    assert_eq!(
        filled("p: {x: 1, y: 1}", "{x: 2, <<: $p}").unwrap(),
        r#"{"x": 2, "y": 1}"#
    );
}

#[test]
fn aliases_and_nesting_are_refused_past_the_limits() {
    let mut bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..30 {
        let aliases = vec![format!("*a{}", level - 1); 10].join(", ");
        bomb += &format!("a{level}: &a{level} [{aliases}]\n");
    }
    assert!(
        parse(&bomb)
            .unwrap_err()
            .to_string()
            .contains("limit of 1000000 values")
    );
    assert!(
        parse(&"- ".repeat(100_000))
            .unwrap_err()
            .to_string()
            .contains("limit of 64 levels")
    );
}

#[test]
fn dollar_values_keep_their_type_and_text_stays_text() {
    let given = "{n: 1e-3, m: kde, d: {lambda: {kde: 0.8}, list: [a, b]}}";
    assert_eq!(filled(given, "$d.lambda[$m]").unwrap(), "0.8");
    assert_eq!(filled(given, "$d.list[1]").unwrap(), r#""b""#);
    assert_eq!(filled(given, "$d.list").unwrap(), r#"["a", "b"]"#);
    assert_eq!(
        filled(given, "at ${n}, $$m, $5, $HOME").unwrap(),
        r#""at 1e-3, $m, $5, $HOME""#
    );
    assert!(
        filled(given, "$d.lamda")
            .unwrap_err()
            .contains("did you mean `lambda`?")
    );
    assert!(
        filled(given, "rate $n")
            .unwrap_err()
            .contains("write `${n}`")
    );
    assert!(
        filled(given, "x${d}")
            .unwrap_err()
            .contains("cannot go into text")
    );
}

#[test]
fn ranges_are_rounded() {
    assert_eq!(
        labels("{from: 12.3, to: 12.9, step: 0.2}"),
        "12.3 12.5 12.7 12.9"
    );
    assert_eq!(
        labels("{from: -0.3, to: 0.1, step: 0.1}"),
        "-0.3 -0.2 -0.1 0 0.1"
    );
    assert_eq!(labels("{from: 5, to: 1, step: -2}"), "5 3 1");
    assert_eq!(labels("{from: 0, to: 1, count: 5}"), "0 0.25 0.5 0.75 1");
    assert_eq!(
        labels("{from: 1e-4, to: 0.1, count: 4, scale: geometric}"),
        "0.0001 0.001 0.01 0.1"
    );
    assert_eq!(
        labels("{from: 1, to: 40000, step: 8, scale: geometric}"),
        "1 8 64 512 4096 32768"
    );
    assert_eq!(
        labels("{from: 0, to: 0.999, count: 4, scale: geometric, toward: 1}"),
        "0 0.9 0.99 0.999"
    );
    assert!(
        points("matrix: {x: {from: 0, to: 1, step: -1}}")
            .unwrap_err()
            .contains("never lead")
    );
    assert!(
        points("matrix: {x: {from: 0, to: 1e12, step: 1}}")
            .unwrap_err()
            .contains("limit")
    );
}

#[test]
fn an_axis_may_come_from_an_earlier_one_and_combinations_may_be_excluded() {
    let matrix = "matrix:\n  m: {a: {ls: [0]}, b: {ls: [0.5, 0.9]}}\n  l: $m.ls\n";
    assert_eq!(
        points(matrix).unwrap(),
        ["m=a, l=0", "m=b, l=0.5", "m=b, l=0.9"]
    );
    assert_eq!(
        points(&format!("{matrix}exclude: [{{m: b, l: 5e-1}}]")).unwrap(),
        ["m=a, l=0", "m=b, l=0.9"]
    );
    assert!(
        points(&format!("{matrix}exclude: [{{m: c}}]"))
            .unwrap_err()
            .contains("not a label")
    );
    assert!(
        points("matrix: {x: [1, 1.0]}")
            .unwrap_err()
            .contains("twice")
    );
}

#[test]
fn every_fault_in_the_settings_is_found_with_its_line() {
    #[derive(Debug, Deserialize, PartialEq)]
    #[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
    enum Model {
        Tree { depth: u32 },
    }
    #[derive(Debug, Deserialize, PartialEq)]
    #[serde(deny_unknown_fields)]
    struct Settings {
        rate: f64,
        epochs: u32,
        model: Model,
        seed: u64,
    }
    let mut faults = Faults::default();
    let node = parse("rat: 1\nepochs: many\nmodel:\n  type: tree\n  dept: 3\n").unwrap();
    assert_eq!(node.read::<Settings>(&mut faults), None);
    let expected = "test.yaml:1:1: unknown key `rat`; did you mean `rate`?\n\
        test.yaml:2:9: expected a whole number, 0 or more, found the text `many`\n\
        test.yaml:5:3: unknown key `dept`; did you mean `depth`?\n";
    assert_eq!(faults.to_string(), expected);

    let mut faults = Faults::default();
    parse("rate: 1\nepochs: 1\nmodel: {type: tree}\nseed: 1")
        .unwrap()
        .read::<Settings>(&mut faults);
    assert_eq!(
        faults.to_string(),
        "test.yaml:3:8: the key `depth` is missing; add `depth: …`\n"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(1000) })]

    #[test]
    fn no_text_panics_the_parser_or_the_messages(text in r#"[-a-c0-1$&*<!|>?#{}\[\]:,.'"é \n\t]{0,40}"#) {
        let scope = Scope { params: &params("{a: 1, b: {c: [2]}}"), point: &[] };
        if let Err(faults) = parse(&text).and_then(|node| scope.resolve(&node)) {
            prop_assert!(faults.sorted().iter().all(|fault| fault.render(false).starts_with("error")));
        }
    }

    #[test]
    fn doubling_its_dollar_signs_protects_any_text(text in r"[ab${}\[\].é ]{0,20}") {
        let quoted = |text: &str| serde_json::to_string(text).unwrap();
        prop_assert_eq!(filled("a: 1", &quoted(&text.replace('$', "$$"))).unwrap(), quoted(&text));
    }

    #[test]
    fn the_flow_form_reads_back_the_same(text in "\\PC{0,12}", number in any::<i64>()) {
        let flow = serde_json::json!({&text: [&text, number]}).to_string();
        prop_assume!(text != "<<");
        let node = Node::parse_literal(&Document::new("", "", &flow)).unwrap();
        let again = Node::parse_literal(&Document::new("", "", &node.to_flow())).unwrap();
        let read = again.read::<serde_json::Value>(&mut Faults::default());
        prop_assert_eq!(read, Some(serde_json::json!({&text: [&text, number]})));
    }
}
