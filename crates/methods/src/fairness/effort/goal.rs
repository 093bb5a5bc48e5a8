//! What a person looks for in a role model.

/// A rule for choosing among the peers that a person can reach.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Goal {
    /// The highest reward minus effort.
    Utility,
    /// The highest reward for at most this effort.
    Budget(f64),
    /// The least effort for at least this reward.
    Reward(f64),
}

/// What one person would do.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Move {
    /// The role model's row among the peers; `None` is staying put.
    pub peer: Option<u32>,
    /// What the move costs.
    pub effort: f64,
    /// How much benefit it brings.
    pub reward: f64,
}

impl Move {
    /// Always allowed, and preferred to any move that is no better.
    pub const STAY: Self = Self {
        peer: None,
        effort: 0.0,
        reward: 0.0,
    };

    /// Reward minus effort.
    #[inline(always)]
    pub fn utility(&self) -> f64 {
        self.reward - self.effort
    }
}

impl Goal {
    /// The quantity that the goal optimises, which its measure averages.
    pub fn value(self, chosen: &Move) -> f64 {
        match self {
            Self::Utility => chosen.utility(),
            Self::Budget(_) => chosen.reward,
            Self::Reward(_) => chosen.effort,
        }
    }

    /// The best move before any peer has been seen.
    pub(super) fn start(self) -> Option<Move> {
        match self {
            Self::Reward(wanted) if wanted > 0.0 => None,
            _ => Some(Move::STAY),
        }
    }

    /// The most effort at which a peer with this reward, or a lower one, could replace `best`;
    /// negative if none could. Peers come by falling benefit, and by row within equal benefit.
    #[inline(always)]
    pub(super) fn limit(self, best: &Option<Move>, reward: f64) -> f64 {
        const CLOSED: f64 = -1.0;
        match (self, best) {
            _ if reward <= 0.0 => CLOSED,
            // The margin keeps in the peers whose utility ties only after rounding.
            (Self::Utility, Some(best)) => reward * (1.0 + 4.0 * f64::EPSILON) - best.utility(),
            (Self::Budget(budget), Some(Move { peer: None, .. })) => budget,
            (Self::Reward(wanted), None) if reward >= wanted => f64::INFINITY,
            (
                Self::Reward(wanted),
                Some(Move {
                    peer: Some(_),
                    effort,
                    ..
                }),
            ) if reward >= wanted => *effort,
            _ => CLOSED,
        }
    }

    /// Replaces `best` if `offer` is better, or as good and from an earlier row.
    #[inline(always)]
    pub(super) fn consider(self, best: &mut Option<Move>, offer: Move) {
        if offer.effort > self.limit(best, offer.reward) {
            return;
        }
        let better = match (self, &*best) {
            (Self::Budget(_), _) | (_, None) => true,
            (Self::Utility, Some(best)) => {
                (best.utility(), offer.peer) < (offer.utility(), best.peer)
            }
            (Self::Reward(_), Some(best)) => (offer.effort, offer.peer) < (best.effort, best.peer),
        };
        if better {
            *best = Some(offer);
        }
    }
}
