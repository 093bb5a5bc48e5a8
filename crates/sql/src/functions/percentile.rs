//! `percentile_cont`, which interpolates as NumPy does. DataFusion's own cuts its weight to six decimals.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility,
};
use datafusion::physical_expr::expressions::Literal;

use super::cast::reals;
use super::sum::require_one_part;
use crate::SqlError;

pub(super) fn function() -> Arc<AggregateUDF> {
    Arc::new(Percentile(Signature::any(2, Volatility::Immutable)).into())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Percentile(Signature);

impl AggregateUDFImpl for Percentile {
    fn name(&self) -> &str {
        "percentile_cont"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Float64)
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        match call.exprs[1].downcast_ref::<Literal>().map(Literal::value) {
            Some(&ScalarValue::Float64(Some(share @ 0.0..=1.0))) if !call.is_distinct => {
                Ok(Box::new(Sample {
                    share,
                    values: Vec::new(),
                }))
            }
            _ => Err(SqlError::new(
                "`percentile_cont` takes all values, and one share from 0 to 1",
                "write `percentile_cont(x, 0.9)`",
            )
            .into()),
        }
    }
}

#[derive(Debug)]
struct Sample {
    share: f64,
    values: Vec<f64>,
}

impl Accumulator for Sample {
    fn update_batch(&mut self, cells: &[ArrayRef]) -> Result<()> {
        self.values.extend(reals(&cells[0])?.iter().flatten());
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn retract_batch(&mut self, cells: &[ArrayRef]) -> Result<()> {
        for x in reals(&cells[0])?.iter().flatten() {
            if let Some(place) = self.values.iter().position(|own| *own == x) {
                self.values.swap_remove(place);
            }
        }
        Ok(())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let value = self.values.len().checked_sub(1).map(|last| {
            let place = self.share * last as f64;
            let (_, low, above) = self
                .values
                .select_nth_unstable_by(place as usize, f64::total_cmp);
            match above.iter().copied().reduce(f64::min) {
                Some(high) if place.fract() > 0.0 && low.is_finite() => {
                    *low + (high - *low) * place.fract()
                }
                _ => *low,
            }
        });
        Ok(ScalarValue::Float64(value))
    }

    fn size(&self) -> usize {
        size_of::<Self>() + size_of::<f64>() * self.values.capacity()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    fn merge_batch(&mut self, parts: &[ArrayRef]) -> Result<()> {
        self.update_batch(parts)?;
        require_one_part(self.values.len() <= 1)
    }
}
