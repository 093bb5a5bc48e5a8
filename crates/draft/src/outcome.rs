//! Drafts which outcome people want, and which scores or decisions count as selected.

use super::yaml::{Block, flow, list, quoted, scalar};
use super::{Request, codes, columns::MAX_CATEGORIES, recodes::Recodes};
use effortlab_numeric::sum::mean;
use effortlab_table::distinct::{Distinct, finite_numbers};
use effortlab_table::{Column, Value};
use effortlab_text::listing::listing;
use effortlab_text::number::significant;
use itertools::Itertools;

const RULES: [&str; 4] = ["at_least", "above", "at_most", "below"];
/// A numeric label with no more different values than this may well hold codes.
const MAX_CODES: usize = 5;

/// The values that the user wants, and the rest.
struct Sides {
    wanted: Vec<Value>,
    others: Vec<Value>,
}

impl Sides {
    fn by(values: &[Value], is_wanted: impl Fn(&Value) -> bool) -> Option<Self> {
        let (wanted, others): (Vec<_>, Vec<_>) = values.iter().cloned().partition(is_wanted);
        (!wanted.is_empty() && !others.is_empty()).then_some(Self { wanted, others })
    }

    /// The values that `flag` names.
    fn stated(
        name: &str,
        distinct: &Distinct,
        stated: &[String],
        flag: &str,
    ) -> Result<Self, String> {
        let (values, mut wanted) = (&distinct.values, Vec::new());
        let holds = format!("`{name}` holds {}", listing(values));
        for text in stated {
            let places = distinct.places_in(&[text.as_str().into()]);
            let place = places.iter().position(Option::is_some);
            wanted.push(
                &values[place.ok_or_else(|| {
                    format!("{holds}, and no `{text}`; give {flag} one of its values")
                })?],
            );
        }
        if values.len() > MAX_CATEGORIES {
            return Err(format!(
                "{holds}, which are too many for {flag} to pick from"
            ));
        }
        Self::by(values, |value| wanted.contains(&value))
            .ok_or_else(|| format!("{holds}, and {flag} names them all"))
    }

    /// 1 rather than 0, and true rather than false. No other values say which is wanted.
    fn of_flags(values: &[Value]) -> Option<Self> {
        let is = |value: &Value, flag: bool| value.number() == Some(flag.into());
        Self::by(values, |value| is(value, true))
            .filter(|sides| sides.others.iter().all(|value| is(value, false)))
    }

    fn contrast(&self, name: &str, role: &str) -> String {
        format!(
            "{} in `{name}` is taken as {role}, rather than {}",
            listing(&self.wanted),
            listing(&self.others)
        )
    }
}

/// Writes the label. For a classification, it gives whether each row has the favourable outcome.
pub fn label(
    block: &mut Block,
    (name, column): (&str, &Column),
    stated: &[String],
    recodes: &mut Recodes,
) -> Result<Option<Vec<Option<bool>>>, String> {
    let distinct = Distinct::of(column);
    let values = &distinct.values;
    let holds = format!("the label `{name}` holds {}", listing(values));
    let sides = match values.len() {
        0 | 1 => {
            return Err(format!(
                "{holds}, so there is nothing to predict; leave --label out to audit a --score alone"
            ));
        }
        _ if !stated.is_empty() => Some(Sides::stated(name, &distinct, stated, "--favourable")?),
        2 => Some(Sides::of_flags(values).ok_or(format!(
            "{holds}; name the one that people want with --favourable"
        ))?),
        _ if finite_numbers(column).is_ok() => None,
        _ => {
            return Err(format!(
                "{holds}; name each favourable one with --favourable"
            ));
        }
    };
    let Some(sides) = sides else {
        recodes.blank(name, column, &codes::special(values), true);
        if values.len() <= MAX_CODES {
            block.guess(format!("{holds}, which are taken as amounts; if they are codes, name the good ones with --favourable"));
        }
        block.remark(format!(
            "a higher `{name}` is taken to be better for a person"
        ));
        block.comment(
            "",
            &format!(
                "For a yes-or-no outcome, write {{column: {}, above: NUMBER}}.",
                quoted(name)
            ),
        );
        block.line(format!("label: {}", quoted(name)));
        return Ok(None);
    };
    if stated.is_empty() {
        block.guess(sides.contrast(name, "the outcome that people want"));
    } else if sides.others.len() > 1 {
        block.guess(format!(
            "{} in `{name}` are all taken as unfavourable; --favourable may be repeated",
            listing(&sides.others)
        ));
    }
    let outcomes = match (&sides.wanted[..], &sides.others[..]) {
        ([wanted], [_]) => scalar(wanted),
        (wanted, others) => format!("[{}], unfavourable: [{}]", list(wanted), list(others)),
    };
    block.line(format!(
        "label: {{column: {}, favourable: {outcomes}}}",
        quoted(name)
    ));
    let is_favourable = Vec::from_iter(values.iter().map(|value| sides.wanted.contains(value)));
    Ok(Some(distinct.per_row(&is_favourable).collect()))
}

/// The user's model, or the one that a column of scores or decisions stands for.
pub struct Decision {
    pub block: Block,
    /// Whether it selects people, or only predicts a number.
    pub selects: bool,
    /// Its cut-off, as YAML.
    pub rule: Option<String>,
    /// Whether each row has a score.
    pub is_scored: Vec<bool>,
}

/// What is known of the label.
pub enum Labels<'a> {
    None,
    Amounts,
    Favourable(&'a [Option<bool>]),
}

impl Decision {
    /// The model of `--model`. A column of its scores serves only to guess the cut-off.
    pub fn of_model(
        request: &Request,
        scores: Option<(&str, &Column)>,
        labels: &Labels,
    ) -> Result<Self, String> {
        const NEEDS_RULE: &str = "--model needs --accept with the scores that select, such as at_least=0.5, or below=0.08 for a risk";
        let mut block = Block::default();
        let numbers = scores.and_then(|(name, column)| Some((name, finite_numbers(column).ok()?)));
        let accept = match (rule(&request.accept)?, numbers) {
            (Some(rule), _) => Some(rule),
            _ if !request.accept.is_empty() => return Err(NEEDS_RULE.into()),
            _ if matches!(labels, Labels::Amounts) => None,
            (None, Some((name, scores))) => Some(guess_rule(&mut block, name, &scores, labels)?),
            (None, None) => return Err(NEEDS_RULE.into()),
        };
        block.line("model:");
        for (name, value) in &request.model {
            block.line(format!("  {}: {}", quoted(name), flow(value)));
        }
        if let Some(rule) = &accept {
            block.line(format!("  accept: {{{rule}}}"));
        }
        Ok(Self {
            block,
            selects: accept.is_some(),
            rule: accept,
            is_scored: Vec::new(),
        })
    }

    /// `stated` is one rule, as `at_least=0.7`, or the values that select.
    pub fn draft(
        (name, column): (&str, &Column),
        stated: &[String],
        labels: Labels,
        recodes: &mut Recodes,
    ) -> Result<Self, String> {
        let (mut block, distinct) = (Block::default(), Distinct::of(column));
        let values = &distinct.values;
        let holds = format!("the score `{name}` holds {}", listing(values));
        let mut is_scored = Vec::from_iter(distinct.codes().iter().map(Option::is_some));
        let stated_rule = rule(stated)?;
        let has_fraction = |value: &Value| value.number().is_some_and(|x| x.fract() != 0.0);
        let is_graded = values.len() > 2 || values.iter().any(has_fraction);
        let accept = match finite_numbers(column) {
            _ if values.len() < 2 && column.missing() > 0 => {
                return Err(format!(
                    "{holds}, and {} blank cells; if those mean not selected, fill them in",
                    column.missing()
                ));
            }
            _ if values.len() < 2 => return Err(format!("{holds}, so it treats everybody alike")),
            Ok(mut scores) if stated_rule.is_some() || stated.is_empty() && is_graded => {
                let codes = codes::special(values);
                recodes.blank(name, column, &codes, true);
                for (score, is_scored) in scores.iter_mut().zip(&mut is_scored) {
                    if codes.iter().any(|code| code.number() == Some(*score)) {
                        (*score, *is_scored) = (f64::NAN, false);
                    }
                }
                let predicts_amounts = matches!(labels, Labels::Amounts);
                match stated_rule {
                    None if !predicts_amounts => {
                        Some(guess_rule(&mut block, name, &scores, &labels)?)
                    }
                    stated => stated,
                }
            }
            _ if stated_rule.is_some() => {
                return Err(format!(
                    "{holds}, which are not all numbers; give --accept the values that select"
                ));
            }
            _ => {
                let sides = match stated {
                    [] => Sides::of_flags(values).ok_or_else(|| {
                        format!("{holds}; name each value that selects a person with --accept")
                    })?,
                    stated => Sides::stated(name, &distinct, stated, "--accept")?,
                };
                if stated.is_empty() {
                    block.guess(sides.contrast(name, "selected"));
                } else if sides.others.len() > 1 {
                    block.guess(format!(
                        "{} in `{name}` are all taken as not selected; --accept may be repeated",
                        listing(&sides.others)
                    ));
                }
                if sides.wanted != [Value::Int(1)] || sides.others != [Value::Int(0)] {
                    let selected = sides.wanted.into_iter().map(|value| (value, "1"));
                    let rest = sides.others.into_iter().map(|value| (value, "0"));
                    recodes.add(name, selected.chain(rest));
                    block.line("# `recode`, above, makes each decision that selects a person 1.");
                }
                Some("at_least: 1".to_owned())
            }
        };
        let (selects, rule) = (accept.is_some(), accept.clone());
        let accept = accept.map_or(String::new(), |rule| format!(", accept: {{{rule}}}"));
        block.line(format!(
            "model: {{type: scores, column: {}{accept}}}",
            quoted(name)
        ));
        Ok(Self {
            block,
            selects,
            rule,
            is_scored,
        })
    }
}

/// The rule among the values of `--accept`, as YAML.
fn rule(stated: &[String]) -> Result<Option<String>, String> {
    let mut parts = stated.iter().filter_map(|text| text.split_once('='));
    let Some((key, limit)) = parts.find(|(key, _)| RULES.contains(key)) else {
        return Ok(None);
    };
    match limit.parse::<f64>() {
        Ok(limit) if limit.is_finite() && stated.len() == 1 => {
            Ok(Some(format!("{key}: {}", Value::Float(limit))))
        }
        _ => Err(format!(
            "--accept takes one rule with a number, such as {key}=0.5"
        )),
    }
}

/// The cut-off of 0.5 for probabilities on both sides of it. Low scores select if they go with the favourable outcome.
fn guess_rule(
    block: &mut Block,
    name: &str,
    scores: &[f64],
    labels: &Labels,
) -> Result<String, String> {
    let known = scores.iter().copied().filter(|score| score.is_finite());
    let (lowest, highest) = known.minmax().into_option().unwrap_or_default();
    if !((0.0..0.5).contains(&lowest) && (0.5..=1.0).contains(&highest)) {
        let [lowest, highest] = [lowest, highest].map(|score| significant(score, 4));
        return Err(format!(
            "the scores in `{name}` run from {lowest} to {highest}; say which select a person with --accept, as at_least=NUMBER, or below=NUMBER for a risk"
        ));
    }
    let mean_score = |wanted: bool| {
        let Labels::Favourable(labels) = labels else {
            return None;
        };
        let counted = (scores.iter().zip(*labels))
            .filter(|(score, label)| score.is_finite() && **label == Some(wanted));
        mean(&Vec::from_iter(counted.map(|(score, _)| *score)))
    };
    let is_risk = matches!([true, false].map(mean_score), [Some(good), Some(bad)] if good < bad);
    let (words, key) = if is_risk {
        ("below", "below")
    } else {
        ("of at least", "at_least")
    };

    block.guess(format!("scores {words} 0.5 in `{name}` are taken as selected; --accept or `accept:` gives your own cut-off"));
    Ok(format!("{key}: 0.5"))
}
