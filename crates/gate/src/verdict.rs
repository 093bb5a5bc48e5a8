//! The results of a pipeline's claims.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use effortlab_doubt::{DoubtName, Standing};
use effortlab_table::Value;
use effortlab_table::select::display_value;
use effortlab_text::number::significant;

/// The outcome of a claim, or of one cell of its matrix. The worst comes first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Fails,
    /// A value that the claim needs is undefined.
    Undefined,
    /// It does not hold, and the pipeline says so.
    #[strum(to_string = "not reproduced")]
    NotReproduced,
    /// Its condition is not met, or its data is missing.
    #[strum(to_string = "not tested")]
    NotTested,
    /// It holds, but so it does under its control.
    Uninformative,
    Holds,
}

impl Verdict {
    /// Whether the claim's own test passes, whatever its control shows.
    pub fn is_met(self) -> bool {
        matches!(self, Self::Holds | Self::Uninformative)
    }

    /// Whether a reader needs to see the comparisons behind it.
    pub fn is_prominent(self) -> bool {
        self <= Self::NotReproduced
    }
}

/// The result of one claim.
#[derive(Clone, Debug)]
pub struct ClaimResult {
    pub name: String,
    pub source: String,
    pub note: String,
    /// One per point of the claim's matrix.
    pub cells: Vec<CellResult>,
}

/// One point of a claim's matrix.
#[derive(Clone, Debug)]
pub struct CellResult {
    /// Axis and label.
    pub labels: Vec<(String, String)>,
    pub verdict: Verdict,
    /// Why it is not reproduced, not tested, uninformative or undefined; empty if the comparisons explain it.
    pub reason: String,
    pub findings: Vec<Comparison>,
    /// Whether a task that it reads had no result.
    pub lacks_data: bool,
    /// Whether it reads rows that others may not see, and whether one of its values is that of a few of them.
    pub reads_private_rows: bool,
    pub is_personal: bool,
    /// If it is not tested or is uninformative: whether a condition, missing data or a mark accounts for that.
    pub is_excused: bool,
    /// The unconfirmed guesses that it rests on.
    pub guesses: Vec<String>,
    pub remarks: Vec<ClaimRemark>,
    /// The number that the value must be `near`.
    pub target: Option<f64>,
    /// The `where` of its value.
    pub selects: effortlab_table::select::Filter,
    pub control: Option<ControlResult>,
}

/// Something about a cell that is doubtful or has no effect, but leaves its verdict as it is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ClaimRemark {
    /// The name of the doubt, if it is one.
    pub name: Option<DoubtName>,
    pub text: String,
    pub standing: Standing,
}

impl fmt::Display for ClaimRemark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.standing, self.name) {
            (Standing::Allowed(reason), Some(name)) => write!(
                f,
                "{}. The claim allows `{name}`: {}",
                self.text,
                reason.trim_end_matches('.')
            ),
            (Standing::Objection, _) => write!(f, "this release would not pass it: {}", self.text),
            _ => f.write_str(&self.text),
        }
    }
}

/// How a cell's test fares under its control.
#[derive(Clone, Debug, Serialize)]
pub struct ControlResult {
    pub name: String,
    pub verdict: Verdict,
    pub findings: Vec<Comparison>,
}

/// One comparison that a verdict rests on.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Comparison {
    /// The values of the key columns, as `attribute=sex`.
    pub case: String,
    /// The same, column by column.
    #[serde(skip)]
    pub levels: Vec<(String, String)>,
    pub expected: String,
    pub found: String,
    /// `None` if a value is undefined.
    pub holds: Option<bool>,
    pub expected_value: Option<f64>,
    pub found_value: Option<f64>,
    /// Found minus expected.
    pub difference: Option<f64>,
    /// If it fails on a statistic of groups: the groups behind the value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<GroupValue>,
    /// Which of several rows behind the value those groups are from, as "the seed is 3".
    #[serde(skip_serializing_if = "String::is_empty")]
    pub groups_at: String,
    /// Whether `skip_undefined` left values out of either mean.
    #[serde(skip)]
    pub skips_undefined: bool,
    /// The notes on groups that `min_group` left out of either value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// With a `test`, what it found. `holds` is then its answer, and `difference` the mean over the pairs.
    #[serde(flatten)]
    pub test: Option<Significance>,
    /// With `significant`, what the value's own interval and p-value say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shortfall: Option<ShortfallTest>,
}

/// Whether a value falls short of its bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Shortfall {
    /// It misses the bound, and is significant.
    Significant,
    /// It misses the bound but is not significant, or its interval reaches past the bound.
    #[default]
    CannotTell,
    /// It is undefined or suppressed.
    NoValue,
    /// Its whole interval meets the bound.
    None,
    /// It is the reference group's ratio to itself.
    Reference,
}

/// One row of metrics under `significant`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ShortfallTest {
    pub outcome: Shortfall,
    pub alpha: f64,
    /// After Holm's correction.
    pub p: Option<f64>,
    /// The value's interval, which is not corrected, and its confidence level.
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub level: Option<f64>,
    pub metric: String,
    pub statistic: String,
    pub attribute: String,
    pub group: String,
}

impl ShortfallTest {
    /// Whether its attribute and group are all that a place says.
    pub fn is_all_of(&self, place: &str) -> bool {
        let pairs = [("attribute", &self.attribute), ("group", &self.group)];
        let [attribute, group] = pairs
            .map(|(column, name)| format!("{column}={}", display_value(&name.as_str().into())));
        [format!("{attribute}, {group}"), group].contains(&place.to_owned())
    }
}

/// "interval 0.61 to 0.74, p = 0.0002 after Holm's correction".
impl fmt::Display for ShortfallTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let interval = self.low.zip(self.high).map(|(low, high)| {
            format!(
                "interval {} to {}",
                significant(low, 3),
                significant(high, 3)
            )
        });
        let p = self
            .p
            .map(|p| format!("{} after Holm's correction", p_text(p, self.alpha)));
        let doubt =
            (self.outcome == Shortfall::CannotTell).then(|| "the data cannot tell".to_owned());
        write!(f, "{}", [interval, p, doubt].iter().flatten().format(", "))
    }
}

/// "p = 0.0015", with enough digits that it never reads as `alpha` itself.
fn p_text(p: f64, alpha: f64) -> String {
    let digits = (2..=17).find(|&digits| significant(p, digits) != significant(alpha, digits));
    format!("p = {}", significant(p, digits.unwrap_or(2)))
}

/// The result of a t-test on the differences between found and expected values. Its numbers are `None` if it is undefined.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Significance {
    /// `seed` or `fold`.
    pub over: &'static str,
    pub alpha: f64,
    /// What is compared with `alpha`: after Holm's correction, if there is one.
    pub p: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p_unadjusted: Option<f64>,
    /// The two-sided `1 − alpha` interval of the mean difference, which is never corrected.
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub pairs: usize,
    /// The pairs that meet the comparison on their own.
    pub won: usize,
}

/// One group behind a gap, a deviation or a ratio. Its numbers are `None` if they are unknown or suppressed.
#[derive(Clone, Debug, Default, Serialize)]
pub struct GroupValue {
    /// `highest`, `lowest`, `furthest`, `reference`, or `group` for the one that the row is about.
    pub role: &'static str,
    pub name: String,
    pub value: Option<f64>,
    pub n: Option<usize>,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl ClaimResult {
    /// The worst verdict of any cell.
    pub fn verdict(&self) -> Verdict {
        self.cells
            .iter()
            .map(|cell| cell.verdict)
            .min()
            .unwrap_or(Verdict::NotTested)
    }

    /// Each different reason, with the verdict that it explains.
    pub fn reasons(&self) -> Vec<(Verdict, &str)> {
        let cells = self.cells.iter().filter(|cell| !cell.reason.is_empty());
        let reasons = cells.map(|cell| (cell.verdict, &*cell.reason)).unique();
        reasons.sorted_by_key(|(verdict, _)| *verdict).collect()
    }

    /// The verdict of a single cell in words, or else how many cells have each.
    pub fn outcome(&self) -> String {
        match &self.cells[..] {
            [cell] if cell.is_informative() => "holds and is informative".to_owned(),
            [cell] => cell.verdict.to_string(),
            _ => tally_text([self]),
        }
    }

    /// For a claim of one cell, what its control found. The counts say it of several.
    pub fn control_text(&self) -> Option<String> {
        self.cells.iter().exactly_one().ok()?.control_text()
    }

    /// The remarks of its cells: the first on each doubt, and each different one of the others.
    pub fn remarks(&self) -> Vec<&ClaimRemark> {
        let remarks = self.cells.iter().flat_map(|cell| &cell.remarks);
        remarks
            .unique_by(|remark| remark.name.ok_or(&remark.text))
            .collect()
    }

    /// Under `significant`: whom the values with this outcome are about, as "Asian (race)".
    pub fn shortfalls(&self, outcome: Shortfall) -> Vec<String> {
        let of_cell = |cell: &CellResult| {
            let named = cell.findings.iter().filter_map(|finding| {
                let test = finding
                    .shortfall
                    .as_ref()
                    .filter(|test| test.outcome == outcome)?;
                let place = cell.place(Some(finding));
                Some(match place.as_str() {
                    _ if test.is_all_of(&place) => format!("{} ({})", test.group, test.attribute),
                    "" if test.group.is_empty() => "some values".to_owned(),
                    "" => test.group.clone(),
                    _ => place,
                })
            });
            Vec::from_iter(named)
        };
        self.cells.iter().flat_map(of_cell).collect()
    }

    /// Whether the results fail to bear it out: a cell fails, is undefined, or shows nothing and is not marked so.
    pub fn is_unsupported(&self) -> bool {
        self.cells.iter().any(|cell| cell.is_unsupported(false))
    }
}

impl CellResult {
    /// The cell of a matrix at `labels`.
    pub fn new(
        labels: &[(String, Value)],
        verdict: Verdict,
        reason: String,
        findings: Vec<Comparison>,
    ) -> Self {
        let labels = labels
            .iter()
            .map(|(axis, label)| (axis.clone(), label.to_string()))
            .collect();
        Self {
            labels,
            verdict,
            reason,
            findings,
            lacks_data: false,
            reads_private_rows: false,
            is_personal: false,
            is_excused: false,
            guesses: Vec::new(),
            remarks: Vec::new(),
            control: None,
            target: None,
            selects: Default::default(),
        }
    }

    fn is_unsupported(&self, require_all: bool) -> bool {
        match self.verdict {
            Verdict::Fails | Verdict::Undefined => true,
            Verdict::NotTested | Verdict::Uninformative => require_all || !self.is_excused,
            Verdict::NotReproduced | Verdict::Holds => false,
        }
    }

    /// Whether it fails the gate. Under `require_all` no excuse counts.
    pub fn blocks(&self, require_all: bool) -> bool {
        self.is_unsupported(require_all) || !self.guesses.is_empty()
    }

    /// Whether it holds, and fails under its control.
    pub fn is_informative(&self) -> bool {
        let mut controls = self.control.iter();
        self.verdict == Verdict::Holds && controls.any(|control| control.verdict == Verdict::Fails)
    }

    /// "under the control `no-penalty` it fails: expected below 0.1, found 0.2", if the verdict rests on that.
    pub fn control_text(&self) -> Option<String> {
        let control = self.control.as_ref().filter(|_| self.verdict.is_met())?;
        let holds = Some(control.verdict == Verdict::Holds);
        let finding = control.findings.iter().find(|one| one.holds == holds)?;
        let (name, verdict) = (&control.name, control.verdict);
        let case = match finding.case.as_str() {
            "" => String::new(),
            case => format!(" ({case})"),
        };
        Some(format!(
            "under the control `{name}` it {verdict}{case}: {finding}"
        ))
    }

    /// The cell's labels and the finding's case, as `dataset=german, attribute=sex`.
    pub fn place(&self, finding: Option<&Comparison>) -> String {
        let labels = self
            .labels
            .iter()
            .map(|(axis, label)| format!("{axis}={label}"));
        let case = finding
            .map(|finding| finding.case.clone())
            .filter(|case| !case.is_empty());
        labels.chain(case).join(", ")
    }

    /// The value that a column has in this cell or in one of its comparisons, if they name it.
    pub fn level(&self, finding: &Comparison, column: &str) -> Option<String> {
        let mut levels = finding.levels.iter().chain(&self.labels);
        levels
            .find(|(own, _)| own == column)
            .map(|(_, level)| level.clone())
    }

    /// "met" or "not met", for one comparison of several that goes the other way than the cell.
    pub fn exception(&self, finding: &Comparison) -> Option<&'static str> {
        match finding.holds? {
            true => (self.verdict.is_prominent() && self.findings.len() > 1).then_some("met"),
            false => self.verdict.is_met().then_some("not met"),
        }
    }

    /// A line for each comparison that has a p-value, or leaves out values or groups.
    pub fn caveats(&self) -> impl Iterator<Item = String> {
        let has_caveat = |one: &&Comparison| {
            let is_unsure = one
                .shortfall
                .as_ref()
                .is_some_and(|test| test.outcome == Shortfall::CannotTell);
            one.test.is_some() || is_unsure || one.skips_undefined || !one.left_out.is_empty()
        };
        self.findings
            .iter()
            .filter(has_caveat)
            .map(|one| self.line(one))
    }

    /// A comparison, after its place if it has one.
    pub fn line(&self, finding: &Comparison) -> String {
        match self.place(Some(finding)) {
            place if place.is_empty() => finding.to_string(),
            place => format!("{place}: {finding}"),
        }
    }

    /// The findings that explain the verdict: those that go wrong, or all if none does.
    pub fn decisive_findings(&self) -> impl Iterator<Item = &Comparison> {
        let holds = |finding: &Comparison| finding.holds == Some(true);
        let all_count = self.verdict.is_met() || self.findings.iter().all(holds);
        self.findings
            .iter()
            .filter(move |finding| all_count || !holds(finding))
    }
}

impl Comparison {
    /// The difference with its sign, or nothing.
    pub fn difference_text(&self) -> String {
        self.difference
            .map(effortlab_text::number::signed)
            .unwrap_or_default()
    }

    /// What lies behind the numbers, or nothing: the test, the groups, and those left out.
    pub fn details(&self) -> String {
        let place = (!self.groups_at.is_empty()).then(|| format!("where {}", self.groups_at));
        let groups = self.groups.iter().map(ToString::to_string);
        let groups = place.into_iter().chain(groups).join(", ");
        let test = self.test.iter().map(ToString::to_string);
        let test = test.chain(self.shortfall.iter().map(ToString::to_string));
        let parts = test.chain([groups]).chain(self.left_out.iter().cloned());
        parts.filter(|part| !part.is_empty()).join("; ")
    }
}

/// "95% interval -0.07 to -0.02, met in 5 of 5 seeds, p = 0.0015", or nothing if it is undefined.
impl fmt::Display for Significance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Some(p), Some(low), Some(high)) = (self.p, self.low, self.high) else {
            return Ok(());
        };
        let (alpha, over, pairs, won) = (self.alpha, self.over, self.pairs, self.won);
        let level = significant(100.0 * (1.0 - alpha), 6);
        let [low, high] = [low, high].map(effortlab_text::number::signed);
        write!(
            f,
            "{level}% interval {low} to {high}, met in {won} of {pairs} {over}s, "
        )?;
        f.write_str(&p_text(p, alpha))?;
        if self.p_unadjusted.is_some() {
            f.write_str(" after Holm's correction")?;
        }
        match p < alpha {
            true => Ok(()),
            false => write!(f, ", which is not under {alpha}"),
        }
    }
}

/// "lowest group b: 0.4 (n = 5, interval 0.12 to 0.77)".
impl fmt::Display for GroupValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.role {
            "group" => write!(f, "group {}", self.name)?,
            role => write!(f, "{role} group {}", self.name)?,
        }
        let Some((value, n)) = self.value.zip(self.n) else {
            return Ok(());
        };
        write!(f, ": {} (n = {n}", significant(value, 4))?;
        if let Some((low, high)) = self.low.zip(self.high) {
            let [low, high] = [low, high].map(|bound| significant(bound, 3));
            write!(f, ", interval {low} to {high}")?;
        }
        f.write_str(")")
    }
}

/// "expected 0.22 ± 0.015, found 0.25, difference +0.03".
impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "expected {}, found {}", self.expected, self.found)?;
        if self.difference.is_some() {
            write!(f, ", difference {}", self.difference_text())?;
        }
        match self.details() {
            details if details.is_empty() => Ok(()),
            details => write!(f, "; {details}"),
        }
    }
}

/// The verdicts on one claim, as an archive records them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedVerdicts {
    pub claim: String,
    /// How many of its cells have each verdict.
    pub counts: BTreeMap<Verdict, usize>,
}

impl RecordedVerdicts {
    pub fn of(claim: &ClaimResult) -> Self {
        let counts = claim.cells.iter().map(|cell| cell.verdict).counts();
        Self {
            claim: claim.name.clone(),
            counts: counts.into_iter().collect(),
        }
    }

    /// The claims among the `recorded` whose verdicts the `found` ones do not bear out.
    /// A reader who brings private data may test more than the author recorded.
    pub fn not_borne_out(recorded: &[Self], found: &[ClaimResult]) -> Vec<String> {
        let differs = |(at, recorded): &(usize, &Self)| {
            let found = found
                .get(*at)
                .map(|claim| Self::of(claim).counts)
                .unwrap_or_default();
            let mut tested = recorded
                .counts
                .iter()
                .filter(|(verdict, _)| **verdict != Verdict::NotTested);
            tested.any(|(verdict, count)| found.get(verdict) < Some(count))
        };
        let claims = recorded.iter().enumerate().filter(differs);
        claims.map(|(_, recorded)| recorded.claim.clone()).collect()
    }
}

/// How many cells have each verdict.
#[derive(Debug, Default, Serialize)]
pub struct Counts {
    pub fails: usize,
    pub undefined: usize,
    pub not_reproduced: usize,
    pub not_tested: usize,
    pub uninformative: usize,
    /// The sum of the next two.
    pub holds: usize,
    /// Those that hold, and fail under their control.
    pub informative: usize,
    /// Those that hold, and have no control.
    pub uncontrolled: usize,
}

impl Counts {
    pub fn of<'a>(results: impl IntoIterator<Item = &'a ClaimResult>) -> Self {
        let mut counts = Self::default();
        for cell in results.into_iter().flat_map(|claim| &claim.cells) {
            *match cell.verdict {
                Verdict::Fails => &mut counts.fails,
                Verdict::Undefined => &mut counts.undefined,
                Verdict::NotReproduced => &mut counts.not_reproduced,
                Verdict::NotTested => &mut counts.not_tested,
                Verdict::Uninformative => &mut counts.uninformative,
                Verdict::Holds if cell.is_informative() => &mut counts.informative,
                Verdict::Holds => &mut counts.uncontrolled,
            } += 1;
        }
        counts.holds = counts.informative + counts.uncontrolled;
        counts
    }
}

/// Each verdict that some cell has, worst first, with its count in words: "1 fails", "3 hold".
/// Where controls have a say, the cells that hold are counted as informative or as having no control.
pub fn tally<'a>(results: impl IntoIterator<Item = &'a ClaimResult>) -> Vec<(Verdict, String)> {
    let counts = Counts::of(results);
    let uncontrolled = match counts.informative + counts.uninformative {
        0 => ["holds", "hold"],
        _ => ["holds with no control", "hold with no control"],
    };
    let informative = ["holds and is informative", "hold and are informative"];
    let all = [
        (Verdict::Fails, counts.fails, ["fails", "fail"]),
        (Verdict::Undefined, counts.undefined, ["undefined"; 2]),
        (
            Verdict::NotReproduced,
            counts.not_reproduced,
            ["not reproduced"; 2],
        ),
        (Verdict::NotTested, counts.not_tested, ["not tested"; 2]),
        (
            Verdict::Uninformative,
            counts.uninformative,
            ["uninformative"; 2],
        ),
        (Verdict::Holds, counts.informative, informative),
        (Verdict::Holds, counts.uncontrolled, uncontrolled),
    ];
    let present = all.into_iter().filter(|(_, count, _)| *count > 0);
    present
        .map(|(verdict, count, words)| {
            (
                verdict,
                format!("{count} {}", words[usize::from(count > 1)]),
            )
        })
        .collect()
}

/// "1 fails, 3 hold", or "no claims".
pub fn tally_text<'a>(results: impl IntoIterator<Item = &'a ClaimResult>) -> String {
    match &tally(results)[..] {
        [] => "no claims".to_owned(),
        counts => counts.iter().map(|(_, text)| text).join(", "),
    }
}
