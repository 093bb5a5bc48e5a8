//! The public Rust items of release 0.1.0. Removing one, or changing its signature, fails to compile.
//!
//! Items that are `#[doc(hidden)]` may change, and are left out.

use std::{
    borrow::Cow,
    error::Error,
    ffi::OsString,
    fmt::{Debug, Display},
    process::ExitCode,
};

use bytes::Bytes;
use effortlab::{
    stage::{Context, Input, Output, Outputs, Port, Registry, Shape, Source, Stage, StageError},
    table::{Column, ColumnType, Table, TableError, Value},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// Compiles if the type has these traits, and can be shared between threads.
macro_rules! implements {
    ($type:ty: $($bounds:tt)+) => {
        const _: fn() = || {
            fn check<T: Send + Sync + $($bounds)+>() {}
            check::<$type>();
        };
    };
}

implements!(Context: Default);
implements!(Input: Copy + Debug + Default + PartialEq + Serialize + DeserializeOwned + JsonSchema);
implements!(Output: Clone + Debug + PartialEq);
implements!(Port: Copy + Debug);
implements!(Registry: Clone);
implements!(Shape: Copy + Debug + Eq);
implements!(Source: Clone + Debug + Default + PartialEq);
implements!(StageError: Clone + Debug + Display + PartialEq + Serialize + DeserializeOwned);
implements!(StageError: From<TableError> + From<std::io::Error>);
implements!(Column: Clone + Debug + PartialEq);
implements!(ColumnType: Copy + Debug + Eq);
implements!(Table: Clone + Debug + Default + PartialEq);
implements!(TableError: Error);
implements!(Value: Clone + Debug + Default + Display + PartialEq);
implements!(Value: Serialize + DeserializeOwned + JsonSchema);
implements!(Value: From<f64> + From<i64> + for<'a> From<&'a str>);

/// A kind with only the required items, so that a new one without a default fails.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Minimal;

impl Stage for Minimal {
    const KIND: &'static str = "minimal";
    const VERSION: u32 = 1;

    fn outputs(&self) -> Vec<Output> {
        Vec::new()
    }

    fn run(&self, _: &Context) -> Result<Vec<(String, Table)>, StageError> {
        Ok(Outputs::new())
    }
}

const _: &[Port] = Minimal::PORTS;
const _: fn(&Minimal) -> Vec<StageError> = Stage::check;
const _: fn(&Minimal) -> Vec<Source> = Stage::sources;

const _: fn() -> Registry = Registry::builtin;
const _: fn(Registry) -> Registry = Registry::with::<Minimal>;

const _: Input = Input {};
const _: Port = Port::one("data", Shape::Table);
const _: [Shape; 4] = [
    Shape::Population,
    Shape::Model,
    Shape::Metrics,
    Shape::Files,
];

type Fallible<T> = Result<T, StageError>;
const _: fn(Context, &str, Table) -> Context = Context::with_input;
const _: for<'a> fn(&'a Context, &str) -> Fallible<&'a Table> = Context::input;
const _: for<'a> fn(&'a Context, &str) -> Fallible<(&'a str, &'a Bytes)> = Context::file;
const _: fn(&Context, u64, u64) = Context::progress;
const _: fn(&Context) -> bool = Context::cancelled;

const _: fn(&Table) -> usize = Table::rows;
const _: for<'a> fn(&'a Table, &str) -> Option<&'a Column> = Table::get;
const _: for<'a> fn(&'a Table, &str) -> Result<&'a Column, TableError> = Table::column;
const _: fn(&Table, &[usize]) -> Table = Table::take;

const _: fn(&Column) -> ColumnType = Column::kind;
const _: fn(&Column) -> usize = Column::len;
const _: fn(&Column) -> bool = Column::is_empty;
const _: fn(&Column) -> usize = Column::missing;
const _: fn(&Column, usize) -> Value = Column::value;
const _: fn(&Column, usize) -> Option<&str> = Column::text;
const _: fn(&Column, usize) -> Option<&[u8]> = Column::blob;
const _: fn(&Column) -> Option<Cow<'_, [f64]>> = Column::numbers;
const _: fn(&Column, &[usize]) -> Column = Column::take;
const _: [ColumnType; 5] = {
    use ColumnType::{Bool, Bytes, Float, Int, Text};
    [Float, Int, Bool, Text, Bytes]
};

const _: fn(&Value) -> bool = Value::is_null;
const _: fn(&Value) -> Option<f64> = Value::number;
const _: fn(bool) -> Value = Value::Bool;
const _: fn(i64) -> Value = Value::Int;
const _: fn(f64) -> Value = Value::Float;
const _: fn(String) -> Value = Value::Text;
// `Value` is exhaustive, so a new variant would break a user's `match`.
const _: fn(Value) = |value| match value {
    Value::Null | Value::Bool(_) | Value::Int(_) | Value::Float(_) | Value::Text(_) => {}
};

const _: fn(String) -> TableError = TableError::Repeated;
const _: fn(String) -> TableError = TableError::Parquet;
const _: fn(String, String) -> TableError = |name, hint| TableError::NoColumn { name, hint };
const _: fn(String, usize, usize) -> TableError = |name, found, expected| TableError::Ragged {
    name,
    found,
    expected,
};

/// Generic functions, called with nothing but their released bounds, so that a narrower bound fails too.
#[expect(dead_code, reason = "it only has to compile")]
mod generic {
    use super::*;

    fn main(kinds: &Registry, words: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
        effortlab::main(kinds, words)
    }

    fn supertraits<S: Stage>(
        stage: S,
    ) -> impl DeserializeOwned + Serialize + JsonSchema + Send + Sync + 'static {
        stage
    }

    fn output(name: impl Into<Cow<'static, str>>, shape: Shape) -> Output {
        Output::new(name, shape)
    }

    fn source(place: impl Into<String>, path: impl Into<String>) -> Source {
        Source::file(place, path)
    }

    fn error([message, place, hint]: [impl Into<String>; 3]) -> StageError {
        StageError::new(message).at(place).hint(hint)
    }

    fn remarks(context: &Context, [topic, warning]: [impl Into<String>; 2], text: impl ToString) {
        context.note(topic, text);
        context.warn(warning);
    }

    fn table<N: Into<String>>(
        columns: impl IntoIterator<Item = (N, Column)>,
    ) -> Result<Table, TableError> {
        Table::new::<N>(columns)
    }

    fn names(table: &Table) -> impl ExactSizeIterator<Item = &str> + Clone {
        table.names()
    }

    fn columns(table: &Table) -> impl ExactSizeIterator<Item = (&str, &Column)> + Clone {
        table.columns()
    }

    fn values(column: &Column) -> impl ExactSizeIterator<Item = Value> {
        column.values()
    }

    fn constructors(
        floats: impl IntoIterator<Item = impl Into<Option<f64>>>,
        ints: impl IntoIterator<Item = impl Into<Option<i64>>>,
        bools: impl IntoIterator<Item = impl Into<Option<bool>>>,
        texts: impl IntoIterator<Item = Option<impl AsRef<str>>>,
        blobs: impl IntoIterator<Item = Option<impl AsRef<[u8]>>>,
    ) -> [Column; 5] {
        [
            Column::floats(floats),
            Column::ints(ints),
            Column::bools(bools),
            Column::texts(texts),
            Column::blobs(blobs),
        ]
    }
}
