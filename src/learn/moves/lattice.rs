//! Trying every whole-step move.

use std::ops::ControlFlow;

use super::{Freedom, Landscape, Norm, Rooms, Starts, room::SLACK, trials::Trials};

/// The most moves that are tried for one person, staying put included.
pub const MOST_MOVES: usize = 4096;

/// Scores every move of everybody who has few enough, and returns the positions of the others.
pub fn try_all<L: Landscape>(
    freedom: &Freedom,
    landscape: &mut L,
    starts: &Starts,
    mut visit: impl FnMut(usize, &[f64], f64),
) -> Result<Vec<u32>, L::Error> {
    let strides: Option<Vec<f64>> = freedom
        .movables
        .iter()
        .map(|movable| movable.stride())
        .collect();
    let Some(strides) = strides else {
        return Ok((0..starts.len() as u32).collect());
    };
    let rooms = Rooms::new(freedom, starts);
    let mut step = vec![0.0; strides.len()];
    let mut lattice = Lattice {
        norm: freedom.norm,
        spans: vec![(0.0, 0.0); strides.len()],
        strides,
    };
    let (mut trials, mut left) = (Trials::default(), Vec::new());
    for (at, &budget) in starts.budgets.iter().enumerate() {
        for (feature, (span, stride)) in lattice.spans.iter_mut().zip(&lattice.strides).enumerate()
        {
            let steps = |limit: f64| whole(limit.abs() / stride + 0.5);
            *span = (
                steps(rooms.low[(feature, at)]),
                steps(rooms.high[(feature, at)]),
            );
        }
        if !lattice.is_small(budget, &mut step) {
            left.push(at as u32);
            continue;
        }
        let _ = lattice.walk(0, budget, &mut step, &mut |step| {
            if step.iter().any(|change| *change != 0.0) {
                trials.push(at, step);
            }
            ControlFlow::Continue(())
        });
        if trials.len() >= landscape.appetite() {
            trials.score(landscape, starts, &mut visit)?;
        }
    }
    trials.score(landscape, starts, &mut visit)?;
    Ok(left)
}

/// Rounds a count down, and stops where it is too large anyway.
fn whole(count: f64) -> f64 {
    f64::from(count.min(MOST_MOVES as f64) as i32)
}

/// One person's whole-step moves.
struct Lattice {
    norm: Norm,
    strides: Vec<f64>,
    /// How many steps each feature may go down and up.
    spans: Vec<(f64, f64)>,
}

impl Lattice {
    fn is_small(&self, budget: f64, step: &mut [f64]) -> bool {
        let in_box: f64 = self
            .spans
            .iter()
            .map(|(down, up)| down + up + 1.0)
            .product();
        if in_box <= MOST_MOVES as f64 || self.norm == Norm::Linf {
            return in_box <= MOST_MOVES as f64;
        }
        let mut count = 0;
        let mut tally = |_: &[f64]| {
            count += 1;
            if count > MOST_MOVES {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        self.walk(0, budget, step, &mut tally).is_continue()
    }

    /// Visits every way to spend at most `budget` on the features from `feature` on.
    fn walk(
        &self,
        feature: usize,
        budget: f64,
        step: &mut [f64],
        visit: &mut impl FnMut(&[f64]) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let Some((&stride, &(down, up))) = self.strides.get(feature).zip(self.spans.get(feature))
        else {
            return visit(step);
        };
        let affordable = whole(budget / stride + SLACK);
        for count in -(down.min(affordable) as i32)..=up.min(affordable) as i32 {
            step[feature] = f64::from(count) * stride;
            self.walk(
                feature + 1,
                self.norm.left(budget, step[feature]),
                step,
                visit,
            )?;
        }
        ControlFlow::Continue(())
    }
}
