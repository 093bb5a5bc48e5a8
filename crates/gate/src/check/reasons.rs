//! Why a check fails, and what its comparison with the lock covered.

use itertools::Itertools;

use super::{CheckResult, LockState, wording::truncated};
use crate::{drift::Drift, tolerance::Method, verdict::Verdict};
use effortlab_table::suppress::HANDFUL;
use effortlab_text::number::counted;

impl CheckResult {
    /// Each reason to fail that the verdicts do not give by themselves.
    pub fn reasons(&self) -> Vec<String> {
        let cells = || self.claims.iter().flat_map(|claim| &claim.cells);
        let lacking = |verdict: Verdict, what: &str| {
            let mut found = cells().filter(|cell| cell.verdict == verdict).peekable();
            found.peek()?;
            match found.any(|cell| !cell.is_excused) {
                true => Some(format!(
                    "not every claim {what}; mend its control, or mark it with `uninformative: REASON`"
                )),
                false => self
                    .require_all
                    .then(|| format!("not every claim {what} (--require-all)")),
            }
        };
        let guesses = self.guesses().len();
        let unrepeatable = self.unrepeatable.len();
        let reasons = [
            self.lock_failure(),
            self.archive_failure(),
            (unrepeatable > 0).then(|| {
                let tasks = counted(unrepeatable, "task");
                format!("{tasks} gave other results from equal inputs")
            }),
            self.strict_failure(),
            self.emptiness().map(String::from),
            (guesses > 0).then(|| {
                format!(
                    "the claims rest on {guesses} unconfirmed {}",
                    if guesses == 1 { "guess" } else { "guesses" }
                )
            }),
            lacking(Verdict::NotTested, "was tested"),
            lacking(Verdict::Uninformative, "is informative"),
        ];
        reasons.into_iter().flatten().collect()
    }

    /// The unconfirmed guesses that some claim rests on.
    pub fn guesses(&self) -> Vec<&String> {
        let cells = self.claims.iter().flat_map(|claim| &claim.cells);
        cells.flat_map(|cell| &cell.guesses).unique().collect()
    }

    /// Why the check establishes nothing, if it does not. An archive need only bear out its verdicts.
    pub fn emptiness(&self) -> Option<&'static str> {
        let mut cells = self.claims.iter().flat_map(|claim| &claim.cells);
        match &self.lock {
            _ if self.is_archive || !self.is_finished() => None,
            _ if !self.claims.is_empty() => cells
                .all(|cell| cell.verdict == Verdict::NotTested)
                .then_some("no claim was tested"),
            LockState::Compared(drift) if drift.compared + drift.lack_data > 0 || drift.any() => {
                None
            }
            _ => Some(
                "there is nothing to check; add a claim, or compare with the lock that `effortlab lock` writes",
            ),
        }
    }

    pub fn lock_failure(&self) -> Option<String> {
        let reason = match &self.lock {
            LockState::Unreached(error) => error,
            LockState::Compared(drift) if drift.is_from_upgrade() => {
                "the results drift from the lock because of an upgrade (see CHANGELOG.md)"
            }
            LockState::Compared(drift) if drift.any() => "the results drift from the lock",
            LockState::Compared(drift) if self.locked && drift.compared == 0 => {
                "nothing was compared with the lock (--locked)"
            }
            LockState::Compared(drift) if drift.lack_data > 0 => {
                "some locked tasks lack their data; restore it, or use a profile that leaves it out and has its own lock"
            }
            LockState::Compared(drift) if drift.not_locked > 0 => {
                "the lock was written without data that is here now, so lock again"
            }
            LockState::Absent if self.locked => "there is no lock file (--locked)",
            _ => return None,
        };
        Some(reason.to_owned())
    }

    pub fn archive_failure(&self) -> Option<String> {
        let claims = truncated(self.not_borne_out.iter().map(|name| format!("“{name}”")));
        (!claims.is_empty()).then(|| {
            format!(
                "the results do not bear out the archive's verdicts on {}",
                claims.join(", ")
            )
        })
    }

    /// What `--strict` fails on.
    pub fn remarks(&self) -> Vec<String> {
        [&self.warnings[..], &self.idle].concat()
    }

    pub fn strict_failure(&self) -> Option<String> {
        let counts = [
            (self.warnings.len(), "warning", ""),
            (self.idle.len(), "thing", " with no effect"),
        ];
        let mut found = counts
            .into_iter()
            .filter(|(count, ..)| self.strict && *count > 0)
            .peekable();
        found.peek()?;
        Some(
            found
                .map(|(count, noun, rest)| counted(count, noun) + rest)
                .join(" and ")
                + " (--strict)",
        )
    }
}

impl Drift {
    /// Whether other versions are all that the drift starts from.
    fn is_from_upgrade(&self) -> bool {
        (self.origins.iter()).all(|origin| origin.upgraded && !origin.edited)
            && self.diverged > 0
            && self.added.is_empty()
            && self.removed.is_empty()
    }

    /// The drift that no moved metric shows, and the part that an upgrade has in it.
    pub fn explanations(&self) -> Vec<String> {
        let mut lines = truncated(self.other_digests.iter().map(|output| {
            if self.unlocked_numbers.contains(output) {
                return format!("{output} has another digest, which alone stands for its values of fewer than {HANDFUL} private people; if that is noise, give the stage `suppress: {HANDFUL}` or `share: [metrics]`, and lock again");
            }
            format!("{output} has another digest, and the lock has no numbers of it to apply the tolerance to; if that is noise, declare it as `metrics`, or list it under `lock.ignore` and lock again")
        }));
        if self.is_loosened {
            lines.push("The pipeline's `lock` is looser than the one that the lock file was written under, and applies once you lock again.".to_owned());
        }
        let lost = |output| format!("only in the lock: the output {output}");
        lines.extend(truncated(self.lost.iter().map(lost)));
        if self.origins.iter().any(|origin| origin.upgraded) {
            let verb = match self.is_from_upgrade() {
                true => "The drift comes",
                false => "Some of the drift may come",
            };
            lines.push(match self.is_from_later_release {
                true => format!("{verb} from the later release that wrote the lock; upgrade effortlab."),
                false => format!("{verb} from an upgrade since the lock was written; effortlab's CHANGELOG.md says what was corrected in its kinds."),
            });
        }
        lines
    }
}

impl LockState {
    /// Which outputs were compared in which way, unless that is simply all, by their digests.
    pub fn coverage_lines(&self, is_archive: bool) -> Vec<String> {
        let Self::Compared(drift) = self else {
            return Vec::new();
        };
        let line = |how: &str, outputs: Vec<&String>| {
            let outputs = truncated(outputs.into_iter().cloned());
            format!("{how}: {}", outputs.iter().join(", "))
        };
        let mut lines = Vec::new();
        if drift.excused > 0 && !drift.any() {
            let tasks = counted(drift.excused, "task");
            let agree = format!("gave {tasks} other digests, and every locked number agrees");
            lines.push(match (drift.is_from_later_release, is_archive) {
                (true, _) => format!("The later release that wrote the lock {agree}."),
                (_, true) => format!("An upgrade {agree}."),
                _ => format!("An upgrade {agree}. `effortlab lock` would renew the digests."),
            });
            if !drift.without_numbers.is_empty() {
                let outputs = drift.without_numbers.iter().join(", ");
                lines.push(format!(
                    "with other digests, and no numbers to compare: {outputs}"
                ));
            }
        }
        if let Some(coverage) = &drift.coverage {
            let within = format!("compared within {:?}", coverage.tolerance);
            for (method, outputs) in &coverage.outputs {
                let how = match method {
                    Method::Numbers => &format!("{within}, by value, interval and n"),
                    Method::Values => &format!(
                        "{within}, by value alone until `effortlab lock` adds the intervals and n"
                    ),
                    Method::Digest => "compared by digest",
                    Method::ThroughMetrics => "compared only through those metrics",
                    Method::Ignored => "not compared, under `lock.ignore`",
                };
                lines.push(line(how, outputs.iter().collect()));
            }
        }
        if !drift.unlisted.is_empty() {
            let how = "not compared, as the lock does not list them";
            lines.push(line(how, drift.unlisted.iter().collect()));
        }
        lines
    }
}
