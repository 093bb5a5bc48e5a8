//! A check's result as JSON.

use serde_json::{Value as Json, json};

use super::{CheckResult, LockState};
use crate::verdict::{CellResult, Counts};

impl CheckResult {
    /// The object that `check --json` prints.
    pub fn to_json(&self) -> Json {
        let cell = |cell: &CellResult| {
            let axes: serde_json::Map<_, _> = cell
                .labels
                .iter()
                .map(|(axis, label)| (axis.clone(), json!(label)))
                .collect();
            json!({"axes": axes, "verdict": cell.verdict, "reason": cell.reason, "findings": cell.findings, "control": cell.control})
        };
        let claims = self.claims.iter().map(|claim| {
            let cells: Vec<Json> = claim.cells.iter().map(cell).collect();
            let warnings = Vec::from_iter(claim.remarks().iter().map(ToString::to_string));
            json!({"name": claim.name, "source": claim.source, "verdict": claim.verdict(), "warnings": warnings, "cells": cells})
        });
        let (status, drift) = match &self.lock {
            LockState::Ignored => ("ignored", None),
            LockState::Absent => ("absent", None),
            LockState::Unreached(_) => ("unreached", None),
            LockState::Compared(drift) => {
                (if drift.any() { "drift" } else { "match" }, Some(drift))
            }
        };
        json!({
            "pipeline": self.name,
            "passed": self.passed(),
            "headline": self.headline(),
            "warnings": self.remarks(),
            "unconfirmed": self.unconfirmed,
            "counts": Counts::of(&self.claims),
            "claims": claims.collect::<Vec<_>>(),
            "lock": {"status": status, "differences": drift},
            "unrepeatable": Vec::from_iter(self.unrepeatable.iter().map(ToString::to_string)),
            "missing": self.missing,
        })
    }
}
