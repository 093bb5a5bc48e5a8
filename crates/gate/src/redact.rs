//! Verdicts as others may see them: without what they quote of private rows.

use crate::verdict::{CellResult, ClaimResult, Comparison, Shortfall, ShortfallTest, Verdict};
use crate::{CheckResult, LockState};
use effortlab_engine::WITHHELD;
use effortlab_text::number::counted;

/// One finding that says only how many of these are met.
fn tally(findings: &[Comparison]) -> Option<Comparison> {
    let count = |holds| findings.iter().filter(|one| one.holds == holds).count();
    let (failed, undefined) = (count(Some(false)), count(None));
    let mut found = format!("{failed} of {} not met", counted(findings.len(), "value"));
    found.extend((undefined > 0).then(|| format!(", {undefined} undefined")));
    // The expected value may be selected from the rows too.
    (!findings.is_empty()).then(|| Comparison {
        expected: "as the claim says".to_owned(),
        found: found + "; the values are private",
        holds: (undefined == 0).then_some(failed == 0),
        shortfall: (findings.iter().flat_map(|one| &one.shortfall))
            .find(|test| test.outcome == Shortfall::CannotTell)
            .map(|test| ShortfallTest {
                alpha: test.alpha,
                ..ShortfallTest::default()
            }),
        ..Comparison::default()
    })
}

impl CellResult {
    fn redact(&mut self) {
        if !self.reads_private_rows && !self.is_personal {
            return;
        }
        let has_no_answer = self.verdict == Verdict::Fails && self.findings.is_empty();
        let control = self
            .control
            .iter()
            .filter(|_| self.verdict == Verdict::NotTested);
        let mut verdicts = control.map(|control| control.verdict).chain([self.verdict]);
        let is_undefined = verdicts.any(|verdict| verdict == Verdict::Undefined);
        if !self.reason.is_empty() && (is_undefined || has_no_answer) {
            self.reason = format!("the reason is {WITHHELD}");
        }
        for remark in self.remarks.iter_mut().filter(|one| one.name.is_some()) {
            remark.text = format!("its doubt is {WITHHELD}");
        }
        if let Some(control) = self.control.as_mut().filter(|_| self.is_personal) {
            control.findings = Vec::from_iter(tally(&control.findings));
        }
        if self.is_personal {
            self.findings = Vec::from_iter(tally(&self.findings));
        }
    }
}

impl ClaimResult {
    /// Takes out what it quotes of private rows. The verdicts stay.
    pub fn redact(&mut self) {
        self.cells.iter_mut().for_each(CellResult::redact);
    }
}

impl CheckResult {
    /// Takes out what only the terminal may show. Whether it passes stays the same.
    pub fn redact(&mut self) {
        self.claims.iter_mut().for_each(ClaimResult::redact);
        self.unrepeatable
            .iter_mut()
            .for_each(|task| task.producer = None);
        if let LockState::Compared(drift) = &mut self.lock {
            drift.moved.retain(|change| !change.is_private);
        }
    }
}
