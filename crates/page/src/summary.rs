//! A check's result as Markdown, for a pull request.

use crate::markdown::claims_markdown;
use effortlab_gate::check::CheckResult;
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
    for warning in result.warning_lines() {
        text += &format!("**Warning:** {}\n\n", markdown(&warning));
    }
    text += &format!("{}\n\n", result.lock.summary());
    for line in result.drift_lines() {
        text += &format!("- {}\n", markdown(&line));
    }
    text.trim_end().to_owned() + "\n"
}
