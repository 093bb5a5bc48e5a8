//! Named numbers: single selected values, for a report's text and for a manuscript's `numbers.tex`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::escape;
use super::labels::{self, Style};
use super::statistic::{Statistic, Uncertainty, standard_error};
use effortlab_table::select::{Filter, SelectError, default_column, with_selection};
use effortlab_table::{Gathered, Value};
use effortlab_text::{number, suggest};

/// What may follow a number's name.
const PARTS: [&str; 5] = ["", ".sd", ".se", ".low", ".high"];

const NOT_AVAILABLE: &str = "not available";
const UNDEFINED: &str = "undefined";

with_selection! {
    /// One value: the mean over seeds and folds.
    pub struct NumberSettings {
        /// Decimal places, 0 to 15. Default: as in a table; 1 for a percentage.
        #[serde(default)]
        pub decimals: Option<usize>,
        /// Shows the value times 100, with a percent sign.
        #[serde(default)]
        pub percent: bool,
        /// With `ci`, `.low` and `.high` bound the mean over seeds. Default: they are the metric's own interval.
        #[serde(default)]
        pub uncertainty: Option<Uncertainty>,
        /// The confidence level of `uncertainty: ci`. Default: 0.95.
        #[serde(default)]
        pub level: Option<f64>,
        /// Gives the difference from the rows that have these values instead, paired by seed and fold.
        #[serde(default)]
        pub baseline: Option<Filter>,
    }
}

/// What may follow the name of a test.
pub const TEST_PARTS: [&str; 4] = ["", ".low", ".high", ".p"];

/// One tested comparison of a claim.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestSettings {
    /// The claim, by its name or first words.
    pub claim: String,
    /// Which of its comparisons, if it has several, such as `{method: kde}`.
    #[serde(default)]
    pub case: BTreeMap<String, Value>,
    /// Decimal places of the difference and its interval, 0 to 15. Default: as in a table.
    #[serde(default)]
    pub decimals: Option<usize>,
}

impl TestSettings {
    /// The texts of the tested difference, the ends of its interval and its p-value, given those and the level of the test.
    pub fn texts(&self, name: &str, numbers: Option<[Option<f64>; 5]>) -> Numbers {
        let [value, low, high, p, alpha] = numbers.unwrap_or_default();
        let decimals = self.decimals.unwrap_or_else(|| number::decimals_for(value));
        let [value, low, high] =
            [value, low, high].map(|one| Some(number::fixed(one?, decimals).replacen('-', "−", 1)));
        // The text has its own relation, so that `p {{name.p}}` reads well either way. It never reads as the level itself.
        let p = p.map(|p| {
            match (3..=17).find(|digits| {
                Some(number::fixed(p, *digits)) != alpha.map(|alpha| number::fixed(alpha, *digits))
            }) {
                _ if p < 0.001 => "< 0.001".to_owned(),
                digits => format!("= {}", number::fixed(p, digits.unwrap_or(3))),
            }
        });
        let absent = if numbers.is_some() {
            UNDEFINED
        } else {
            NOT_AVAILABLE
        };
        let texts = [value, low, high, p].map(|text| text.unwrap_or(absent.to_owned()));
        TEST_PARTS
            .iter()
            .map(|part| format!("{name}{part}"))
            .zip(texts)
            .collect()
    }
}

/// Each number's text, by its name and part, as in `gap` and `gap.sd`.
pub type Numbers = BTreeMap<String, String>;

impl NumberSettings {
    /// What it shows of the repeats.
    pub fn statistic(&self) -> Statistic<'_> {
        Statistic {
            uncertainty: self.uncertainty,
            level: self.level,
            baseline: self.baseline.as_ref(),
        }
    }

    /// The errors that can be found without data.
    pub fn check(&self, name: &str) -> Vec<SelectError> {
        let mut faults = [self.selection().check(&[]), self.statistic().check()].concat();
        faults.extend(crate::check_decimals(self.decimals));
        let mut require = |is_valid: bool, message: &str, hint: &str| {
            faults.extend((!is_valid).then(|| SelectError::new(message, hint)));
        };
        require(
            !name.is_empty() && name.chars().all(is_name_character),
            "this cannot be a number's name",
            "use letters from a to z, digits, `_` and `-`",
        );
        require(
            self.every.is_empty(),
            "a named number is one value, so it takes no `every`",
            "pick the value in `where`",
        );
        require(
            self.uncertainty.is_none_or(|kind| kind == Uncertainty::Ci),
            "a named number takes only `uncertainty: ci`",
            "its `.sd` and `.se` need no setting",
        );
        faults
    }

    /// The texts of the number and of the parts that it has, and the notes on it.
    pub fn build(
        &self,
        name: &str,
        gathered: &Gathered,
        style: Style,
    ) -> Result<(Numbers, Vec<String>), SelectError> {
        let (selection, statistic) = (self.selection(), self.statistic());
        let selected = selection.select(gathered)?;
        let cells = statistic.cells(
            (&selection, &selected),
            gathered,
            &[],
            style,
            &mut Vec::new(),
        )?;
        let names = PARTS.map(|part| format!("{name}{part}")).into_iter();
        // A mean over whatever data there is would pass for the whole.
        let estimate = cells.first().filter(|_| selected.absent.is_empty());
        let Some(estimate) = estimate.map(|cell| &cell.content) else {
            return Ok((
                names.map(|name| (name, NOT_AVAILABLE.into())).collect(),
                Vec::new(),
            ));
        };
        let mut notes = labels::undefined_notes(&[estimate]);
        notes.extend(labels::note_sentences(estimate, false));
        let Some(mean) = estimate.mean else {
            let word = if estimate.is_suppressed() {
                "suppressed"
            } else {
                UNDEFINED
            };
            return Ok((names.map(|name| (name, word.to_owned())).collect(), notes));
        };
        let (factor, unit, usual) = match self.percent {
            true => (100.0, "%", 1),
            false => (1.0, "", number::decimals_for([mean])),
        };
        let text = |value: f64| {
            number::fixed(factor * value, self.decimals.unwrap_or(usual)).replacen('-', "−", 1)
                + unit
        };
        let (low, high) = statistic.interval(estimate).unzip();
        let values = [
            Some(mean),
            estimate.std_dev,
            standard_error(estimate),
            low,
            high,
        ];
        let parts = names
            .zip(values)
            .filter_map(|(name, value)| Some((name, text(value?))));
        Ok((parts.collect(), notes))
    }
}

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

/// `text` with each `{{name}}` replaced by what `lookup` gives for the name.
pub fn replace(text: &str, mut lookup: impl FnMut(&str) -> String) -> String {
    let (mut replaced, mut rest) = (String::new(), text);
    while let Some(start) = rest.find("{{") {
        let inner = rest[start + 2..].split_once("}}");
        match inner.filter(|(name, _)| !name.contains(['{', '}', '\\'])) {
            Some((name, after)) => {
                replaced.extend([&rest[..start], &lookup(name.trim())]);
                rest = after;
            }
            // A formula's own brace may come first, as in `10^{{{power}}}`.
            None => {
                replaced.push_str(&rest[..=start]);
                rest = &rest[start + 1..];
            }
        }
    }
    replaced + rest
}

/// The names that `text` uses.
pub fn mentions(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    replace(text, |name| {
        names.push(name.to_owned());
        String::new()
    });
    names
}

/// An error for each name in `text` that is not among the `declared` ones or their parts.
pub fn check_mentions<'a>(
    text: &str,
    declared: impl Iterator<Item = &'a String>,
    of_tests: &[String],
) -> Vec<SelectError> {
    let own = declared.flat_map(|name| PARTS.map(|part| format!("{name}{part}")));
    let known = Vec::from_iter(own.chain(of_tests.iter().cloned()));
    let unknown = mentions(text)
        .into_iter()
        .filter(|name| !known.contains(name));
    let fault = |name: String| {
        let hint = suggest::hint(&name, known.iter().map(String::as_str));
        SelectError::new(format!("the report has no number `{name}`"), hint)
    };
    unknown.map(fault).collect()
}

/// `text` with the numbers in it. A part that a number lacks, such as the deviation of one run, is undefined, with a note.
pub fn fill(text: &str, numbers: &Numbers, style: Style) -> String {
    replace(text, |name| {
        numbers.get(name).cloned().unwrap_or_else(|| {
            (style.idle)(format!(
                "the number `{name}` is undefined: it needs several seeds, or an interval; `uncertainty: ci` gives one over the seeds"
            ));
            UNDEFINED.to_owned()
        })
    })
}

/// The file `numbers.tex`. Its one command takes a name, since a command's own name can hold no digit.
pub fn latex(numbers: &Numbers) -> String {
    let mut text = r"% \result{NAME} gives a number, in text or in mathematics.
\providecommand{\result}[1]{\ifcsname result/\detokenize{#1}\endcsname\csname result/\detokenize{#1}\endcsname
  \else\errmessage{numbers.tex has no number \detokenize{#1}}\fi}
".to_owned();
    for (name, value) in numbers {
        let value = match value.contains(|character: char| character.is_ascii_digit()) {
            true => format!(
                r"\ensuremath{{{}}}",
                value.replace('−', "-").replace('%', r"\%")
            ),
            false => format!(r"\mbox{{{}}}", escape::latex(value)),
        };
        text += &format!(
            "\\expandafter\\gdef\\csname result/\\detokenize{{{name}}}\\endcsname{{{value}}}\n"
        );
    }
    text
}
