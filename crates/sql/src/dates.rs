//! SQLite's date functions, without the clock and the machine's time zone.
//!
//! `'now'` can come from a cell, so it shows only in the arguments of each call. The functions are therefore replaced
//! by ones that check those, and pass them on to the originals in a second connection.

use std::cell::RefCell;
use std::collections::{HashMap, hash_map::Entry};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Result, Statement, functions::Context};

use super::math::{PURE, refusal};
use super::result::number;

const FUNCTIONS: [&str; 7] = [
    "date",
    "time",
    "datetime",
    "julianday",
    "unixepoch",
    "strftime",
    "timediff",
];

/// The Julian day on which the year 1 starts.
const YEAR_ONE: f64 = 1_721_425.5;

/// `unreadable` is set when a function gives null for arguments that are not null, or reads a number as a day BC.
pub(super) fn register(connection: &Connection, unreadable: &Arc<AtomicBool>) -> Result<()> {
    FUNCTIONS.into_iter().try_for_each(|name| {
        let unreadable = Arc::clone(unreadable);
        connection.create_scalar_function(name, -1, PURE, move |context| {
            if reads_machine(name, context) {
                let problem =
                    "cannot read the clock or the time zone; pass a fixed date as a parameter";
                return Err(refusal(name, problem));
            }
            let result = ORIGINALS.with_borrow_mut(|originals| originals.call(name, context))?;
            let is_given = |index| context.get_raw(index) != ValueRef::Null;
            let is_lost = result == Value::Null && (0..context.len()).all(is_given);
            if is_lost || is_ancient(name, context) {
                unreadable.store(true, Ordering::Relaxed);
            }
            Ok(result)
        })
    })
}

/// Whether the date is a number such as 2026 or 202603, which SQLite takes for a Julian day.
fn is_ancient(name: &str, context: &Context) -> bool {
    let first = usize::from(name == "strftime");
    let date = context.get_raw(first);
    let day = number(date).or_else(|| date.as_str().ok()?.trim().parse().ok());
    let names_unit = |index| {
        let modifier = context.get_raw(index).as_str().unwrap_or_default();
        ["unixepoch", "julianday"]
            .iter()
            .any(|unit| modifier.eq_ignore_ascii_case(unit))
    };
    day.is_some_and(|day| day < YEAR_ONE) && !(first + 1..context.len()).any(names_unit)
}

fn reads_machine(name: &str, context: &Context) -> bool {
    let first = usize::from(name == "strftime");
    let is_machines = |index: usize| {
        // SQLite reads bytes as text too, and text only up to a zero byte.
        let bytes = context.get_raw(index).as_bytes().unwrap_or_default();
        let word = bytes.split(|byte| *byte == 0).next().unwrap_or_default();
        let words: &[&str] = match index == first || name == "timediff" {
            true => &["now", "subsec", "subsecond"],
            false => &["localtime", "utc"],
        };
        words
            .iter()
            .any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
    };
    context.len() <= first || (first..context.len()).any(is_machines)
}

thread_local! {
    static ORIGINALS: RefCell<Originals> = RefCell::default();
}

/// A statement for each function and number of arguments. They borrow their connection, so a thread keeps it for good.
#[derive(Default)]
struct Originals {
    connection: Option<&'static Connection>,
    statements: HashMap<(&'static str, usize), Statement<'static>>,
}

impl Originals {
    fn call(&mut self, name: &'static str, context: &Context) -> Result<Value> {
        let connection: &'static Connection = match self.connection {
            Some(connection) => connection,
            None => Box::leak(Box::new(Connection::open_in_memory()?)),
        };
        self.connection = Some(connection);
        let statement = match self.statements.entry((name, context.len())) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let marks = vec!["?"; context.len()].join(",");
                entry.insert(connection.prepare(&format!("select {name}({marks})"))?)
            }
        };
        let arguments = (0..context.len()).map(|index| context.get_raw(index));
        statement.query_row(rusqlite::params_from_iter(arguments), |row| row.get(0))
    }
}
