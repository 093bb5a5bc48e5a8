//! `sum` and `avg`. Whole numbers are added exactly, and fractions in the order of their rows, with Neumaier's compensation.
//!
//! DataFusion's own wrap around, and lose a small value for good once a large one has passed through a sliding window.

use std::collections::HashSet;
use std::{ops::Range, sync::Arc};

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, Float64Array, Int64Array};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue, internal_err, resources_err};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};

use super::cast::{number_type, reals, wholes};
use crate::SqlError;

pub(super) fn functions() -> [Arc<AggregateUDF>; 2] {
    [false, true].map(|is_mean| {
        Arc::new(
            Sum {
                is_mean,
                signature: Signature::any(1, Volatility::Immutable),
            }
            .into(),
        )
    })
}

#[derive(Clone, Copy, Debug, Default)]
struct Total {
    count: i64,
    whole: i128,
    sum: f64,
    error: f64,
    /// How many are infinite, below and above. They are kept apart so that they can leave a window again.
    infinite: [i32; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Term {
    Whole(i64),
    /// The bits of a fraction.
    Real(u64),
}

impl Total {
    /// Adds a term, or takes it away again if `sign` is -1.
    #[inline]
    fn add(&mut self, term: Term, sign: i32) {
        self.count += i64::from(sign);
        match term {
            Term::Whole(whole) => self.whole += i128::from(whole) * i128::from(sign),
            Term::Real(bits) if f64::from_bits(bits).is_infinite() => {
                self.infinite[usize::from(f64::from_bits(bits) > 0.0)] += sign
            }
            Term::Real(bits) => {
                let x = f64::from_bits(bits) * f64::from(sign);
                let sum = self.sum + x;
                self.error += if self.sum.abs() > x.abs() {
                    self.sum - sum + x
                } else {
                    x - sum + self.sum
                };
                self.sum = sum;
            }
        }
    }

    fn as_whole(&self) -> Result<Option<i64>, SqlError> {
        let overflow = |_| {
            SqlError::new(
                "`sum` overflows a whole number of 64 bits",
                "write `sum(1.0 * x)`",
            )
        };
        (self.count > 0)
            .then(|| self.whole.try_into().map_err(overflow))
            .transpose()
    }

    fn as_real(&self, is_mean: bool) -> Result<Option<f64>, SqlError> {
        let sum = self.whole as f64 + self.sum + self.error;
        Ok(match self.infinite {
            _ if self.count == 0 => None,
            [0, 0] if !sum.is_finite() => {
                return Err(SqlError::plain("a sum overflows: it is beyond 1e308"));
            }
            [0, 0] => Some(if is_mean {
                sum / self.count as f64
            } else {
                sum
            }),
            [0, _] => Some(f64::INFINITY),
            [_, 0] => Some(f64::NEG_INFINITY),
            _ => None,
        })
    }
}

/// Hands on each cell that is present, with its row.
#[inline]
fn each_term(cells: &ArrayRef, mut take: impl FnMut(usize, Term)) -> Result<()> {
    match cells.data_type().is_floating() {
        true => reals(cells)?.iter().enumerate().for_each(|(row, x)| {
            x.into_iter()
                .for_each(|x| take(row, Term::Real(x.to_bits())))
        }),
        false => wholes(cells)?
            .iter()
            .enumerate()
            .for_each(|(row, x)| x.into_iter().for_each(|x| take(row, Term::Whole(x)))),
    }
    Ok(())
}

fn column(totals: impl Iterator<Item = Total>, is_whole: bool, is_mean: bool) -> Result<ArrayRef> {
    Ok(match is_whole {
        true => Arc::new(
            totals
                .map(|total| total.as_whole())
                .collect::<Result<Int64Array, _>>()?,
        ),
        false => Arc::new(
            totals
                .map(|total| total.as_real(is_mean))
                .collect::<Result<Float64Array, _>>()?,
        ),
    })
}

/// The total after each step. A step has some rows, and says whether the total starts anew with them.
pub fn running_totals(
    cells: &ArrayRef,
    steps: impl Iterator<Item = (Range<usize>, bool)>,
    is_whole: bool,
    is_mean: bool,
) -> Result<ArrayRef> {
    let (mut terms, mut total) = (vec![None; cells.len()], Total::default());
    each_term(cells, |row, term| terms[row] = Some(term))?;
    let totals = steps.map(|(rows, starts_anew)| {
        if starts_anew {
            total = Total::default();
        }
        terms[rows]
            .iter()
            .flatten()
            .for_each(|term| total.add(*term, 1));
        total
    });
    column(totals, is_whole, is_mean)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Sum {
    is_mean: bool,
    signature: Signature,
}

impl Sum {
    fn totals(&self, call: &AccumulatorArgs) -> Totals {
        Totals {
            groups: Vec::new(),
            seen: call.is_distinct.then(HashSet::new),
            is_mean: self.is_mean,
            is_whole: call.return_type().is_integer(),
        }
    }
}

impl AggregateUDFImpl for Sum {
    fn name(&self) -> &str {
        if self.is_mean { "avg" } else { "sum" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        let kind = number_type(self.name(), types)?;
        Ok(if self.is_mean {
            DataType::Float64
        } else {
            kind
        })
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Totals {
            groups: vec![Total::default()],
            ..self.totals(&call)
        }))
    }

    fn groups_accumulator_supported(&self, call: AccumulatorArgs) -> bool {
        !call.is_distinct
    }

    fn create_groups_accumulator(
        &self,
        call: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(self.totals(&call)))
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }
}

/// The total of each group; a window or a whole table is one.
#[derive(Debug)]
struct Totals {
    groups: Vec<Total>,
    /// The terms so far, if each counts once.
    seen: Option<HashSet<Term>>,
    is_mean: bool,
    is_whole: bool,
}

/// `rollup` and `cube` aggregate in two steps. In one partition each group has one part, so that part is its result.
pub(super) fn require_one_part(is_so: bool) -> Result<()> {
    match is_so {
        true => Ok(()),
        // DataFusion hands on unfinished groups when memory runs out.
        false => resources_err!("an aggregate was split into parts"),
    }
}

impl Accumulator for Totals {
    fn update_batch(&mut self, cells: &[ArrayRef]) -> Result<()> {
        each_term(&cells[0], |_, term| {
            if self.seen.as_mut().is_none_or(|seen| seen.insert(term)) {
                self.groups[0].add(term, 1);
            }
        })
    }

    fn supports_retract_batch(&self) -> bool {
        self.seen.is_none()
    }

    fn retract_batch(&mut self, cells: &[ArrayRef]) -> Result<()> {
        each_term(&cells[0], |_, term| self.groups[0].add(term, -1))
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(match self.is_whole {
            true => ScalarValue::Int64(self.groups[0].as_whole()?),
            false => ScalarValue::Float64(self.groups[0].as_real(self.is_mean)?),
        })
    }

    fn size(&self) -> usize {
        size_of::<Total>() * self.groups.capacity()
            + size_of::<Term>() * self.seen.as_ref().map_or(0, HashSet::capacity)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![Accumulator::evaluate(self)?])
    }

    fn merge_batch(&mut self, parts: &[ArrayRef]) -> Result<()> {
        each_term(&parts[0], |_, term| self.groups[0].add(term, 1))?;
        require_one_part(self.groups[0].count <= 1)
    }
}

impl GroupsAccumulator for Totals {
    fn update_batch(
        &mut self,
        cells: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.groups.resize(count, Total::default());
        each_term(&cells[0], |row, term| {
            if filter.is_none_or(|filter| filter.is_valid(row) && filter.value(row)) {
                self.groups[groups[row]].add(term, 1);
            }
        })
    }

    fn evaluate(&mut self, wanted: EmitTo) -> Result<ArrayRef> {
        let totals = wanted.take_needed(&mut self.groups);
        column(totals.into_iter(), self.is_whole, self.is_mean)
    }

    fn size(&self) -> usize {
        Accumulator::size(self)
    }

    fn state(&mut self, wanted: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![GroupsAccumulator::evaluate(self, wanted)?])
    }

    fn merge_batch(&mut self, parts: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        GroupsAccumulator::update_batch(self, parts, groups, None, count)?;
        require_one_part(groups.iter().all(|group| self.groups[*group].count <= 1))
    }

    fn convert_to_state(&self, _: &[ArrayRef], _: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        internal_err!("rows were passed on as parts of a sum")
    }
}
