//! Reasons to doubt a claim's verdict. They change no verdict.

use std::fmt;

use effortlab_note::Search;

/// One reason to doubt a verdict.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ClaimWarning {
    /// A value comes from a search that may miss its goal.
    Inexact {
        metric: String,
        statistic: String,
        search: Search,
    },
    /// Two values that are compared average different seeds or folds.
    DifferentRepeats {
        column: &'static str,
        /// Each side's labels, as a list.
        sides: [String; 2],
    },
    /// `some` takes the best of several tests, with no correction for that.
    Uncorrected,
    /// A value passes by being compared with itself, in this case.
    SelfComparison(String),
    /// A test passes on differences that are equal at every seed or fold.
    NoSpread(&'static str),
    /// What the claim seems to cover, but does not.
    LeftOut(String),
    /// A setting that does nothing, and why.
    NoEffect(String),
    /// Why the claim may be untested by mistake.
    Untested(String),
}

impl fmt::Display for ClaimWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Inexact {
                metric,
                statistic,
                search,
            } => {
                write!(f, "`{metric}` is inexact: it comes {search}")?;
                (search.caveat(statistic).iter()).try_for_each(|caveat| write!(f, "; {caveat}"))
            }
            Self::DifferentRepeats {
                column,
                sides: [one, other],
            } => write!(
                f,
                "the values compared average different {column}s ({one} against {other}), which alone can make them differ"
            ),
            Self::Uncorrected => f.write_str(
                "`some` takes the best of several tests, so a false positive is likelier than `alpha`; add `correct: holm`",
            ),
            Self::SelfComparison(case) if case.is_empty() => {
                f.write_str("the value is compared with itself; make the two selections differ")
            }
            Self::SelfComparison(case) => write!(
                f,
                "the value at {case} is compared with itself, and passes whatever it is; leave it out with `not` in `where`"
            ),
            Self::NoSpread(over) => write!(
                f,
                "every {over} gives the same difference, so p is 0 only for want of spread; does the {over} reach this value?"
            ),
            Self::LeftOut(what) => write!(f, "the claim leaves out {what}"),
            Self::NoEffect(text) | Self::Untested(text) => f.write_str(text),
        }
    }
}
