//! What a job's state and its reason for waiting mean.

use std::time::Duration;

/// A job's state and, while it is pending, the reason.
pub(super) struct JobState {
    pub name: String,
    pub reason: String,
    /// With a list of partitions, the reason is only that of the last one tested.
    pub has_one_partition: bool,
}

impl JobState {
    pub fn has_ended(&self) -> bool {
        const ENDED: [&str; 9] = [
            "COMPLETED",
            "CANCELLED",
            "FAILED",
            "TIMEOUT",
            "OUT_OF_MEMORY",
            "NODE_FAIL",
            "PREEMPTED",
            "BOOT_FAIL",
            "DEADLINE",
        ];
        ENDED.contains(&self.name.as_str())
    }

    /// Why it waits, once Slurm has looked at it.
    pub fn waits_for(&self) -> Option<&str> {
        (self.name == "PENDING" && !["", "None"].contains(&&*self.reason)).then_some(&self.reason)
    }

    /// If no other job's end can clear its reason for waiting, how long to see that reason before giving up.
    ///
    /// `PartitionNodeLimit` is not such a reason, as Slurm gives it too while nodes are down or drained.
    pub fn is_stuck_after(&self) -> Option<Duration> {
        const FINAL: [&str; 10] = [
            "PartitionConfig",
            "PartitionTimeLimit",
            "BadConstraints",
            "PerJob",
            "PerNode",
            "MaxMemPerLimit",
            "QOSMin",
            "AccountNotAllowed",
            "QOSNotAllowed",
            "InvalidQOS",
        ];
        match self.waits_for()? {
            // The controller may not have heard of a new account yet.
            "InvalidAccount" => Some(Duration::from_secs(20)),
            reason if reason.contains("requeued held") => Some(Duration::ZERO),
            reason => (self.has_one_partition && FINAL.iter().any(|word| reason.contains(word)))
                .then_some(Duration::ZERO),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_reason_that_cannot_clear_is_stuck() {
        let is_stuck = |reason: &str| {
            let (name, reason) = ("PENDING".into(), reason.into());
            JobState {
                name,
                reason,
                has_one_partition: true,
            }
            .is_stuck_after()
            .is_some()
        };
        for reason in [
            "MaxMemPerLimit",
            "QOSMinGRES",
            "InvalidAccount",
            "QOSMaxWallDurationPerJobLimit",
        ] {
            assert!(is_stuck(reason), "{reason}");
        }
        for reason in [
            "PartitionNodeLimit",
            "Priority",
            "QOSMaxNodePerUserLimit",
            "AssocGrpCpuLimit",
            "None",
        ] {
            assert!(!is_stuck(reason), "{reason}");
        }
    }
}
