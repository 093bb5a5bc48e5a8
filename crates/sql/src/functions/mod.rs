//! The functions that a query can call. They are listed, so that none reads the clock, a file or the system's libm.
//!
//! Ours take their types from their arguments each time, since DataFusion settles those of a `union` only after planning.

mod arithmetic;
mod cast;
mod math;
mod percentile;
mod sum;
mod text;

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};
use std::{fmt, iter};

use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{
    AggregateUDF, ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility, WindowUDF,
};
use datafusion::{functions as theirs, functions_aggregate, functions_window};

pub use arithmetic::{Operation, arithmetic};
pub use cast::{Class, Target, implicit_cast, is_cast, reals};
pub use sum::running_totals;
pub use text::concatenation;

use crate::{SqlError, error::Place};

/// The function whose call starts each join's condition, with the join's number. It is always true.
pub const JOIN_MARK: &str = "join number";

/// DataFusion's functions whose first argument is text, which a number or a date is turned into.
pub const OF_TEXT: &[&str] = &[
    "ascii",
    "btrim",
    "character_length",
    "contains",
    "ends_with",
    "initcap",
    "left",
    "levenshtein",
    "lower",
    "lpad",
    "ltrim",
    "octet_length",
    "regexp_count",
    "regexp_like",
    "regexp_replace",
    "replace",
    "reverse",
    "right",
    "rpad",
    "rtrim",
    "split_part",
    "starts_with",
    "strpos",
    "translate",
    "upper",
];

const OTHERS: &[&str] = &[
    "chr",
    "coalesce",
    "concat",
    "concat_ws",
    "date_bin",
    "date_part",
    "date_trunc",
    "from_unixtime",
    "greatest",
    "least",
    "make_date",
    "make_time",
    "nullif",
    "to_char",
];

/// The aggregates of numbers, beside sums and means.
pub const STATISTICS: &[&str] = &[
    "corr",
    "covar_pop",
    "covar_samp",
    "median",
    "percentile_cont",
    "regr_intercept",
    "regr_r2",
    "regr_slope",
    "stddev",
    "stddev_pop",
    "var",
    "var_pop",
];

const OTHER_AGGREGATES: &[&str] = &[
    "any_value",
    "bool_and",
    "bool_or",
    "count",
    "first_value",
    "grouping",
    "last_value",
    "max",
    "min",
    "string_agg",
];

/// Every function, by each of its names.
pub struct Functions {
    pub scalar: HashMap<String, Arc<ScalarUDF>>,
    pub aggregate: HashMap<String, Arc<AggregateUDF>>,
    pub window: HashMap<String, Arc<WindowUDF>>,
}

fn by_name<F>(
    functions: impl Iterator<Item = Arc<F>>,
    names: impl Fn(&F) -> (&str, &[String]),
) -> HashMap<String, Arc<F>> {
    let entries = |function: Arc<F>| {
        let (name, aliases) = names(&function);
        let all = iter::once(name.to_owned()).chain(aliases.iter().cloned());
        Vec::from_iter(all.map(|name| (name, Arc::clone(&function))))
    };
    functions.flat_map(entries).collect()
}

pub static FUNCTIONS: LazyLock<Functions> = LazyLock::new(|| {
    let mark = Scalar::new(
        JOIN_MARK,
        |_| Ok(DataType::Boolean),
        |cells, _| Ok(Arc::new(BooleanArray::from(vec![true; cells[0].len()]))),
    );
    let ours = [
        math::functions(),
        cast::functions(),
        text::functions(),
        vec![mark],
    ]
    .into_iter()
    .flatten();
    let scalar = theirs::all_default_functions().into_iter();
    let scalar = scalar
        .filter(|function| OF_TEXT.contains(&function.name()) || OTHERS.contains(&function.name()));
    let aggregate = functions_aggregate::all_default_aggregate_functions().into_iter();
    let aggregate = aggregate.filter(|function| {
        let name = function.name();
        name != "percentile_cont" && STATISTICS.contains(&name) || OTHER_AGGREGATES.contains(&name)
    });
    let mut aggregate = by_name(
        aggregate
            .chain(sum::functions())
            .chain([percentile::function()]),
        |function| (function.name(), function.aliases()),
    );
    aggregate.insert(
        "variance".to_owned(),
        functions_aggregate::variance::var_samp_udaf(),
    );
    Functions {
        scalar: by_name(
            scalar.chain(ours.map(|own| Arc::new(own.into()))),
            |function| (function.name(), function.aliases()),
        ),
        aggregate,
        window: by_name(
            functions_window::all_default_window_functions().into_iter(),
            |function| (function.name(), function.aliases()),
        ),
    }
});

type Returns = dyn Fn(&[DataType]) -> Result<DataType, SqlError> + Send + Sync;
type Kernel = dyn Fn(&[ArrayRef], &DataType) -> Result<ArrayRef, SqlError> + Send + Sync;

/// One of our functions of a row's cells. Two of one name do the same.
#[derive(Clone)]
pub struct Scalar {
    name: String,
    /// Where it is called, for its errors.
    place: Place,
    signature: Signature,
    returns: Arc<Returns>,
    kernel: Arc<Kernel>,
}

impl Scalar {
    /// `returns` checks the arguments' types and gives the result's, which `kernel` gets with the arguments.
    pub fn new(
        name: impl Into<String>,
        returns: impl Fn(&[DataType]) -> Result<DataType, SqlError> + Send + Sync + 'static,
        kernel: impl Fn(&[ArrayRef], &DataType) -> Result<ArrayRef, SqlError> + Send + Sync + 'static,
    ) -> Self {
        let signature = Signature::variadic_any(Volatility::Immutable);
        Self {
            name: name.into(),
            place: Place::default(),
            signature,
            returns: Arc::new(returns),
            kernel: Arc::new(kernel),
        }
    }

    pub fn call(mut self, arguments: Vec<Expr>) -> Expr {
        self.place = Place::of(&arguments);
        Expr::ScalarFunction(ScalarFunction::new_udf(Arc::new(self.into()), arguments))
    }
}

/// Refuses a call with too few or too many arguments.
fn require_count(name: &str, types: &[DataType], allowed: &[usize]) -> Result<(), SqlError> {
    match allowed.contains(&types.len()) {
        true => Ok(()),
        false => Err(SqlError::plain(format!(
            "`{name}` cannot take {} arguments",
            types.len()
        ))),
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Scalar {}

impl Hash for Scalar {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for Scalar {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok((self.returns)(types).map_err(|error| error.at(self.place.clone()))?)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let cells = call
            .args
            .iter()
            .map(|argument| argument.to_array(call.number_rows));
        let result = (self.kernel)(&cells.collect::<Result<Vec<_>>>()?, call.return_type());
        Ok(ColumnarValue::Array(
            result.map_err(|error| error.at(self.place.clone()))?,
        ))
    }
}
