//! Drafts the protected attributes and their intersections.

use itertools::Itertools;

use super::yaml::{Block, flow, list, quoted, scalar};
use super::{Settings, codes, columns::MAX_CATEGORIES, names::Name, recodes::Recodes};
use effortlab_table::distinct::{Distinct, number};
use effortlab_table::{Column, Value, number::Number};
use effortlab_text::listing::listing;

/// An amount with more different values than this is cut in two.
const MAX_NUMERIC_GROUPS: usize = 10;
/// A file whose groups are all smaller may be a table of counts.
const FEW_PEOPLE: f64 = 10.0;
/// The answers that hold one of these are none, as forms and surveys record them.
const UNKNOWN_PHRASES: &str = "unknown|?|missing|unspecified|undisclosed|not provided|not available|not applicable|not stated|not reported|not specified|not disclosed|no answer|prefer not|decline|refuse";
/// And so are these.
const UNKNOWN_VALUES: [&str; 6] = ["-", ".", "u", "unk", "8888", "9999"];

/// One protected attribute.
pub struct Attribute {
    pub name: String,
    /// How many groups it has, at least.
    groups: usize,
}

impl Attribute {
    /// Writes its line under `groups`. `people` has the number of people in each row.
    pub fn draft(
        block: &mut Block,
        (name, column): (&str, &Column),
        (stated, stated_cuts): (&Settings, Option<&[f64]>),
        people: &[f64],
        recodes: &mut Recodes,
    ) -> Result<Self, String> {
        let distinct = Distinct::of(column);
        let (mut sizes, mut blank) = (vec![0.0; distinct.values.len()], 0.0);
        for (code, people) in distinct.codes().iter().zip(people) {
            *code.map_or(&mut blank, |code| &mut sizes[code as usize]) += people;
        }
        let mut groups = Vec::from_iter(distinct.values.iter().cloned().zip(sizes));
        let (mut settings, mut has_blanks) = (Vec::new(), column.missing() > 0);
        let has_many_numbers = column.numbers().is_some() && groups.len() > MAX_NUMERIC_GROUPS;
        let has_fractions =
            (distinct.values.iter()).any(|value| number(value).is_some_and(|x| x.fract() != 0.0));
        // Surveys number their bands of income and age from 1.
        let is_band = |value: &Value| number(value).is_some_and(|x| (1.0..=20.0).contains(&x));
        let codes = codes::special(&distinct.values);
        let has_bands = !has_fractions
            && distinct.values.first().and_then(number) == Some(1.0)
            && (distinct.values.iter()).all(|value| is_band(value) || codes.contains(value));
        let is_amount =
            Name::of(name).is_amount() && !has_bands || has_fractions && !Name::of(name).is_code();
        if stated.contains_key("cut") || stated.contains_key("map") {
            groups.truncate(MAX_CATEGORIES);
        } else if stated_cuts.is_some() || has_many_numbers && is_amount {
            if !(distinct.values.iter()).all(|value| number(value).is_some_and(f64::is_finite)) {
                return Err(format!(
                    "`{name}` holds {}, and only finite numbers can be cut",
                    listing(&distinct.values)
                ));
            }
            has_blanks |= recodes.blank(name, column, &codes, true) > 0;
            blank += groups
                .extract_if(.., |(value, _)| codes.contains(value))
                .map(|(_, size)| size)
                .sum::<f64>();
            let cuts = stated_cuts.map_or_else(|| Vec::from_iter(median(&groups)), <[f64]>::to_vec);
            let edges = list(&Vec::from_iter(cuts.iter().copied().map(Value::Float)));
            if stated_cuts.is_none() {
                block.guess(format!(
                    "`{name}` is cut at its median, {edges}; --cut or `cut:` gives your own bands"
                ));
            }
            settings.push(("cut", format!("[{edges}]")));
            groups = bands(&groups, &cuts);
        } else if has_many_numbers {
            block.guess(format!("each of the {} numbers in `{name}` is taken as the code of a group; if they are amounts, give --cut or `cut:`", groups.len()));
        }
        // A group may have only rows that are left out, for lack of a score or of weight.
        let lost = Vec::from_iter(
            groups
                .extract_if(.., |(_, size)| *size <= 0.0)
                .map(|(group, _)| group),
        );
        if !lost.is_empty() && stated_cuts.is_none() {
            block.guess(format!("nobody of {} in `{name}` has a score and a weight, so the audit leaves that group out", listing(&lost)));
        }
        if !(2..=MAX_CATEGORIES).contains(&groups.len()) {
            let fix = if stated_cuts.is_some() {
                "; give --cut edges that lie among its values".to_owned()
            } else if has_many_numbers {
                format!("; if they are amounts, give bands as in --cut {name}=40,65")
            } else if has_blanks {
                "; if a marker such as `NA` is a group, give --load 'missing=[]'".to_owned()
            } else {
                String::new()
            };
            return Err(format!(
                "`{name}` has {} different values; a --group needs from 2 to {MAX_CATEGORIES}{fix}",
                groups.len()
            ));
        }
        groups.sort_by(|left, right| left.1.total_cmp(&right.1));
        if groups[groups.len() - 1].1 < FEW_PEOPLE {
            block.guess(format!("every group of `{name}` has fewer than {FEW_PEOPLE} people; if a row stands for several people, --count says so"));
        }
        let is_unknown = |value: &&Value| {
            let text = value.to_string().to_lowercase();
            // As in 1, 2 and 9.
            let is_nine_apart = text == "9"
                && groups.iter().all(|(other, _)| {
                    other == *value || number(other).is_some_and(|code| code < 7.0)
                });
            codes.contains(value)
                || is_nine_apart
                || UNKNOWN_VALUES.contains(&text.as_str())
                || UNKNOWN_PHRASES.split('|').any(|word| text.contains(word))
        };
        let (unknown, known): (Vec<_>, Vec<_>) =
            groups.iter().map(|(value, _)| value).partition(is_unknown);
        let is_divided = stated.contains_key("cut") || stated.contains_key("map");
        if let ([smallest, _, ..], false) = (&known[..], is_divided) {
            settings.push(("protected", scalar(smallest)));
        }
        let reference = stated
            .get("reference")
            .map(|name| name.as_str().map_or(name.to_string(), String::from));
        let mut unjudged = Vec::from_iter(
            unknown
                .into_iter()
                .filter(|group| Some(group.to_string()) != reference)
                .cloned(),
        );
        let guesses_unjudged = !stated.contains_key("unjudged") && known.len() > 1;
        if is_divided || !guesses_unjudged {
            unjudged.clear();
        } else if !unjudged.is_empty() {
            block.guess(format!(
                "in `{name}`, {} is taken to mean no answer, and is shown but not judged",
                listing(&unjudged)
            ));
        }
        if has_blanks && blank == 0.0 {
            settings.push(("missing", "drop".to_owned()));
        } else if has_blanks && !stated.contains_key("missing") {
            let is_free = |fill: &&str| groups.iter().all(|(value, _)| value.to_string() != *fill);
            let fill = ["unknown", "blank"]
                .into_iter()
                .find(is_free)
                .unwrap_or("(blank)");
            let is_unjudged =
                guesses_unjudged || super::stated::columns(stated, "unjudged").contains(&fill);
            let treatment = if is_unjudged {
                "shown but not judged"
            } else {
                "judged like any other"
            };
            block.guess(format!("the people with no `{name}` ({blank}) are made a group, `{fill}`, which is {treatment}"));
            settings.push(("missing", format!("{{fill: {}}}", quoted(fill))));
            unjudged.extend(guesses_unjudged.then(|| fill.into()));
        }
        settings
            .extend((!unjudged.is_empty()).then(|| ("unjudged", format!("[{}]", list(&unjudged)))));
        settings.retain(|(setting, _)| !stated.contains_key(*setting));
        let drafted = settings
            .iter()
            .map(|(setting, value)| format!("{setting}: {value}"));
        let own = stated
            .iter()
            .map(|(setting, value)| format!("{}: {}", quoted(setting), flow(value)));
        block.line(format!(
            "  {}: {{{}}}",
            quoted(name),
            own.chain(drafted).join(", ")
        ));
        let groups = if is_divided {
            2
        } else {
            groups.len() + usize::from(blank > 0.0)
        };
        Ok(Self {
            name: name.to_owned(),
            groups,
        })
    }
}

/// The highest value is never the cut, so that neither side is empty.
fn median(values: &[(Value, f64)]) -> Option<f64> {
    let (total, mut below) = (values.iter().map(|(_, size)| size).sum::<f64>(), 0.0);
    let candidates = values.split_last()?.1;
    let middle = candidates.iter().find(|(_, size)| {
        below += size;
        2.0 * below >= total
    });
    number(&middle.or(candidates.last())?.0)
}

/// The groups that `cut` makes, under the names that it gives them.
fn bands(values: &[(Value, f64)], cuts: &[f64]) -> Vec<(Value, f64)> {
    let edges = Vec::from_iter(cuts.iter().copied().map(Number::Float));
    let names = effortlab_prepare::interval_names(&edges).into_iter();
    let mut bands = Vec::from_iter(names.map(|name| (Value::Text(name), 0.0)));
    for (value, size) in values {
        bands[cuts.partition_point(|cut| Some(*cut) < number(value))].1 += size;
    }
    bands
}

/// Writes each pair's intersection, unless it is too large to read, and gives their names.
pub fn intersections(block: &mut Block, attributes: &[Attribute], taken: &[String]) -> Vec<String> {
    let mut names = Vec::new();
    for (first, second) in attributes.iter().tuple_combinations() {
        let name = format!("{} and {}", first.name, second.name);
        let is_taken = taken.contains(&name);
        let line = format!(
            "{}: {{of: [{}, {}]}}",
            quoted(&name),
            quoted(&first.name),
            quoted(&second.name)
        );
        if is_taken || first.groups * second.groups > MAX_CATEGORIES {
            block.comment("  ", &line);
        } else {
            block.line(format!("  {line}"));
            names.push(name);
        }
    }
    names
}
