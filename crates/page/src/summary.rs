//! A check's result as Markdown, for a pull request.

use crate::markdown::claims_markdown;
use effortlab_gate::check::CheckResult;
use effortlab_gate::check::wording::truncated;
use effortlab_report::escape::markdown;

/// The headline, a table of the claims, and the lock.
pub fn summary(result: &CheckResult) -> String {
    let sign = if result.passed() { '✅' } else { '❌' };
    let mut text = format!("## {sign} {}\n\n", markdown(&result.headline()));
    if !result.claims.is_empty() {
        text += &(claims_markdown(&result.claims) + "\n");
    }
    for line in &result.missing {
        text += &format!("**Incomplete:** {}\n\n", markdown(line));
    }
    let warnings = result
        .warnings
        .iter()
        .filter(|_| !result.strict && !result.is_archive);
    for (label, line) in result.remark_lines().into_iter().chain(
        truncated(Vec::from_iter(warnings.cloned()).into_iter())
            .into_iter()
            .map(|line| ("Warning", line)),
    ) {
        text += &format!("**{label}:** {}\n\n", markdown(&line));
    }
    text.extend(result.lock_line().map(|line| line + "\n\n"));
    for line in result.drift_lines() {
        text += &format!("- {}\n", markdown(&line));
    }
    text.trim_end().to_owned() + "\n"
}
