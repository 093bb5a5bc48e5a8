//! A check's result as Markdown, for a pull request.

use super::CheckResult;
use crate::report::{escape::markdown, page::claims_markdown};

impl CheckResult {
    /// The headline, a table of the claims, and the lock.
    pub fn to_markdown(&self) -> String {
        let sign = if self.passed() { '✅' } else { '❌' };
        let mut text = format!("## {sign} {}\n\n", markdown(&self.headline()));
        if !self.page.claims.is_empty() {
            text += &(claims_markdown(&self.page.claims) + "\n");
        }
        for line in &self.page.missing {
            text += &format!("**Incomplete:** {}\n\n", markdown(line));
        }
        for warning in self.warning_lines() {
            text += &format!("**Warning:** {}\n\n", markdown(&warning));
        }
        text += &format!("{}\n\n", self.lock.summary());
        for line in self.drift_lines() {
            text += &format!("- {}\n", markdown(&line));
        }
        text.trim_end().to_owned() + "\n"
    }
}
