//! Counts the rows of a join's two sides that match none or several of the other.

use std::collections::HashMap;

use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::compute::{filter, is_not_null};
use datafusion::arrow::datatypes::{DataType, Int64Type, UInt64Type};
use datafusion::common::Result;
use datafusion::functions_aggregate::expr_fn::count;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::utils::find_valid_equijoin_key_pair;
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, JoinType, LogicalPlan, LogicalPlanBuilder, Operator, ident,
    lit,
};

use super::Review;

#[derive(Clone, Copy, Default)]
pub struct Matches {
    pub rows: u64,
    pub none: u64,
    pub several: u64,
}

impl Matches {
    /// Counts so many rows that each have so many partners.
    fn add(&mut self, rows: u64, partners: u64) {
        self.rows += rows;
        self.none += if partners == 0 { rows } else { 0 };
        self.several += if partners > 1 { rows } else { 0 };
    }
}

/// Counts the rows of both sides that share one key.
fn add_key(matches: &mut [Matches; 2], [first, other]: [u64; 2]) {
    matches[0].add(first, other);
    matches[1].add(other, first);
}

const SIDES: [&str; 2] = ["first side", "other side"];

fn builder(plan: &LogicalPlan) -> LogicalPlanBuilder {
    plan.clone().into()
}

impl Review<'_> {
    pub(super) fn count_matches(
        &self,
        sides: [&LogicalPlan; 2],
        on: &[Expr],
    ) -> Result<[Matches; 2]> {
        let key = |part: &Expr| match part {
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: Operator::Eq,
                right,
            }) => find_valid_equijoin_key_pair(left, right, sides[0].schema(), sides[1].schema())
                .ok()?
                .map(<[Expr; 2]>::from),
            _ => None,
        };
        match on.iter().map(key).collect::<Option<Vec<_>>>().as_deref() {
            Some([only]) if only[0].get_type(sides[0].schema())? == DataType::Int64 => {
                self.by_number(sides, only)
            }
            Some([]) => self.by_number(sides, &[lit(0_i64), lit(0_i64)]),
            Some(keys) => self.by_keys(sides, keys),
            _ => self.by_pairs(sides, on),
        }
    }

    /// The usual key is one whole number that is not far above the number of rows, and so can be a place in a list.
    fn by_number(&self, sides: [&LogicalPlan; 2], key: &[Expr; 2]) -> Result<[Matches; 2]> {
        let bound = 4 * self
            .query
            .inputs
            .iter()
            .map(|(_, table)| table.rows())
            .sum::<usize>();
        // Pages of zeros cost nothing until they are written to.
        let (mut matches, mut near, mut end) = (
            [Matches::default(); 2],
            [0, 1].map(|_| vec![0_u32; bound]),
            0,
        );
        let mut far = HashMap::<i64, [u64; 2], ahash::RandomState>::default();
        for side in 0..2 {
            self.engine.each_batch(
                &builder(sides[side]).project([key[side].clone()])?.build()?,
                |batch| {
                    let keys = batch.column(0);
                    matches[side].add(keys.null_count() as u64, 0);
                    let (keys, near) = (filter(keys, &is_not_null(keys)?)?, &mut near[side][..]);
                    let mut last = end;
                    for &key in keys.as_primitive::<Int64Type>().values() {
                        match usize::try_from(key)
                            .ok()
                            .filter(|place| *place < near.len())
                        {
                            Some(place) => {
                                (near[place], last) =
                                    (near[place].saturating_add(1), last.max(place + 1))
                            }
                            None => far.entry(key).or_default()[side] += 1,
                        }
                    }
                    end = last;
                    Ok(())
                },
            )?;
        }
        let near = (0..end).map(|place| [near[0][place].into(), near[1][place].into()]);
        near.chain(far.into_values())
            .for_each(|rows| add_key(&mut matches, rows));
        Ok(matches)
    }

    /// Groups the rows of both sides by their keys.
    fn by_keys(&self, sides: [&LogicalPlan; 2], keys: &[[Expr; 2]]) -> Result<[Matches; 2]> {
        let names = Vec::from_iter((0..keys.len()).map(|place| format!("key {place}")));
        let [first, other] = [0, 1].map(|side| {
            let keys = keys
                .iter()
                .zip(&names)
                .map(|(key, name)| key[side].clone().alias(name));
            let flags = [0, 1].map(|own| {
                lit(datafusion::scalar::ScalarValue::Boolean(
                    (own == side).then_some(true),
                ))
                .alias(SIDES[own])
            });
            builder(sides[side]).project(keys.chain(flags))
        });
        let groups = first?.union(other?.build()?)?.aggregate(
            names.iter().map(ident),
            SIDES.map(|side| count(ident(side))),
        )?;
        let mut matches = [Matches::default(); 2];
        self.engine.each_batch(&groups.build()?, |batch| {
            let (keys, counts) = batch.columns().split_at(keys.len());
            let nulls = Vec::from_iter(keys.iter().filter_map(|key| key.logical_nulls()));
            let counts = [0, 1].map(|side| counts[side].as_primitive::<Int64Type>());
            for row in 0..batch.num_rows() {
                let rows = counts.map(|counts| counts.value(row) as u64);
                match nulls.iter().any(|nulls| nulls.is_null(row)) {
                    true => (0..2).for_each(|side| matches[side].add(rows[side], 0)),
                    false => add_key(&mut matches, rows),
                }
            }
            Ok(())
        })?;
        Ok(matches)
    }

    /// Joins the rows' numbers, for a condition that is more than equal keys.
    fn by_pairs(&self, sides: [&LogicalPlan; 2], on: &[Expr]) -> Result<[Matches; 2]> {
        let [first, other] =
            [0, 1].map(|side| builder(sides[side]).window([row_number().alias(SIDES[side])]));
        let pairs = first?
            .join_on(other?.build()?, JoinType::Full, on.iter().cloned())?
            .project(SIDES.map(ident))?;
        let mut partners: [Vec<u8>; 2] = Default::default();
        self.engine.each_batch(&pairs.build()?, |batch| {
            for (side, partners) in partners.iter_mut().enumerate() {
                let [own, theirs] =
                    [side, 1 - side].map(|side| batch.column(side).as_primitive::<UInt64Type>());
                for (row, partner) in own
                    .iter()
                    .zip(theirs)
                    .filter_map(|(row, partner)| Some((row? as usize, partner)))
                {
                    partners.resize(partners.len().max(row), 0);
                    partners[row - 1] = partners[row - 1].saturating_add(partner.is_some().into());
                }
            }
            Ok(())
        })?;
        let mut matches = [Matches::default(); 2];
        (0..2).for_each(|side| {
            partners[side]
                .iter()
                .for_each(|count| matches[side].add(1, (*count).into()))
        });
        Ok(matches)
    }
}
