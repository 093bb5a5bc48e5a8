//! The doubts that a use of a column raises, in words.

use effortlab_doubt::{Doubt, DoubtName};
use effortlab_text::listing::listing;

use crate::doubt::{About, ColumnDoubt, JoinedRows, Use, are_short_codes};
use crate::{Array, Column, Table, Value, distinct::number, read::amount_example};
use itertools::Itertools;

impl ColumnDoubt {
    /// The doubt in words, unless the cells that it is about are gone from `cells`.
    pub fn raised(&self, cells: &Column) -> Option<Doubt> {
        let name = &self.column;
        let has = |value: &Value| cells.values().any(|cell| cell.matches(value)).then_some(());
        let has_missing = || (cells.missing() > 0).then_some(());
        let texts = || match cells.array() {
            Array::Text(texts) => Some(texts),
            _ => None,
        };
        let first = |test: fn(&str) -> bool| texts()?.iter().flatten().find(|cell| test(cell));
        let (message, cure) = match &self.about {
            About::NaCode => {
                has_missing()?;
                // A file that holds nothing but `NA` shows what that is only beside the others.
                (cells.missing() == cells.len() || texts().is_some_and(are_short_codes)).then_some(())?;
                (
                    format!("`NA` in column `{name}` was read as missing, but it looks like the column's other codes"),
                    "in `load`, write `missing: []` if it is a code, or `also_missing: [NA]` if it means no value".to_owned(),
                )
            }
            About::UnlistedMarker(marker) => {
                has(&marker.as_str().into())?;
                (
                    format!(
                        "`{marker}` in column `{name}` was read as a value, since `missing` replaces the usual markers"
                    ),
                    format!(
                        "in `load`, write `also_missing` for `missing` if it means no value, or `types: {{{name}: text}}` if it is one"
                    ),
                )
            }
            About::MergedCodes {
                spellings: [one, other],
                number,
            } => {
                has(number)?;
                (
                    format!("`{one}` and `{other}` in column `{name}` were read as one number"),
                    format!(
                        "in `load`, write `types: {{{name}: text}}` if they are different codes, or `number` if they are the same"
                    ),
                )
            }
            About::TextAmongNumbers => {
                let word = first(|cell| !crate::read::looks_numeric(cell))
                    .or_else(|| first(|cell| number(&cell.into()).is_none()))?;
                (
                    format!(
                        "column `{name}` is mostly numbers, but was read as text because of `{word}`"
                    ),
                    format!(
                        "if it means no value, write `recode: {{{name}: {{{word:?}: null}}}}` in `prepare`, or for all columns list it under `also_missing` in `load`; if the column is text, write `types: {{{name}: text}}` there"
                    ),
                )
            }
            About::Amounts => (
                format!(
                    "column `{name}` holds amounts such as `{}`, which were read as text",
                    amount_example(texts()?)?
                ),
                format!(
                    "in `load`, write `types: {{{name}: number}}` to read them as numbers, or `text` to keep them as they are"
                ),
            ),
            About::UnknownMark => (
                format!(
                    "`{}` in column `{name}` depends on the decimal mark, which its file does not show",
                    first(|cell| cell.contains([',', '.']))?
                ),
                format!(
                    "in `load`, write `decimal: \".\"` or `decimal: \",\"`, or `types: {{{name}: text}}`"
                ),
            ),
            About::MixedMarks { file, other } => (
                format!(
                    "the numbers of column `{name}` in {file} depend on the decimal mark, and {other} has another mark than that file"
                ),
                "if the column has one mark in all files, write `decimal: \".\"` or `decimal: \",\"` in `load`; \
                if each file keeps to its own, allow this, and each is read so".to_owned(),
            ),
            About::RepeatedName(second) => (
                format!("the file has two different columns named `{name}`, and this is the first"),
                format!(
                    "use `{second}` for the second, or give each a name of its own with `columns` and `header: true` in `load`"
                ),
            ),
            About::LabelledCodes(labels) => {
                let present = labels
                    .iter()
                    .filter(|(code, _)| has(&Value::Int(*code)).is_some());
                let present =
                    Vec::from_iter(present.map(|(code, label)| format!("{code} = {label}")));
                present.first()?;
                (
                    format!(
                        "column `{name}` is used as an amount, but has codes with a label: {}",
                        listing(present)
                    ),
                    format!(
                        "in `load`, list the codes that are no amounts under `also_missing`, or write `types: {{{name}: number}}` if all are"
                    ),
                )
            }
            About::UnsavedFormulas => {
                has_missing()?;
                (
                    format!(
                        "column `{name}` has formulas without a saved value, which were read as missing"
                    ),
                    "open the workbook in a spreadsheet program, and save it".to_owned(),
                )
            }
            About::Absent { file, other } => {
                has_missing()?;
                (
                    format!("{file} lacks the column `{name}`, which {other} has"),
                    "give the column one name in all files, or narrow `path` in `load`".to_owned(),
                )
            }
            About::MixedTypes([(file, sort), (other, other_sort)]) => (
                format!("column `{name}` holds {sort} in {file}, but {other_sort} in {other}"),
                format!(
                    "in `load`, write `types: {{{name}: text}}`, or `number` with its markers under `also_missing`"
                ),
            ),
            About::CopiedFile([first, second]) => (
                format!("{first} and {second} have the same rows, which would count twice"),
                "remove one, or narrow `path` in `load`".to_owned(),
            ),
            About::Unmatched(JoinedRows { first, other, rows, total }) => (
                format!("a join dropped {rows} of the {total} rows of `{first}`, which match no row of `{other}`"),
                "mend the keys, or keep those people with `left join`; a `where` after it can drop them on purpose".to_owned(),
            ),
            About::Multiplied(JoinedRows { first, other, rows, total }) => (
                format!("a join repeated {rows} of the {total} rows of `{first}`, which match several rows of `{other}`"),
                format!("add a column to the key, or join `select distinct …`; if the rows of `{other}` are the people, name it first; `cross join` says that repeats are meant"),
            ),
            About::LostWeights { input, column } => (
                format!("the rows come from `{input}`, which is weighted by `{column}`, and a query left that column behind"),
                format!("select `{column}` too, or name the weights with `weight` or `count` in `prepare`"),
            ),
            About::MixedWeights(ways) => (
                format!("the rows come from tables that are weighted differently: {}", listing(ways)),
                "name the weights with `weight` or `count` in `prepare`".to_owned(),
            ),
            About::HiddenAxis => (
                format!("`{name}` is both a gathered axis and a column with other values, and this is the column"),
                format!("the axis is in the column `axis.{name}`; rename one of the two"),
            ),
            About::Totals { sum, is_last } => {
                has(sum)?;
                let (row, setting) = if *is_last {
                    ("last", "footer")
                } else {
                    ("first", "skip_after_header")
                };
                (
                    format!(
                        "the {row} row of a file looks like totals: its {sum} in column `{name}` is the sum of the others"
                    ),
                    format!(
                        "drop it with a filter in `prepare`; or in `load` of text or workbooks, `{setting}: 1` drops the {row} row of every file, and `{setting}: 0` keeps it"
                    ),
                )
            }
        };
        Some(self.about.name().doubt(message, cure))
    }
}

#[doc(hidden)]
impl Column {
    /// The first doubt that using these cells in this way raises.
    pub fn doubt(&self, used: Use) -> Option<Doubt> {
        let mut bearing = self
            .doubts()
            .iter()
            .filter(|doubt| doubt.about.bears_on(used));
        bearing.find_map(|doubt| doubt.raised(self))
    }
}

#[doc(hidden)]
impl Table {
    /// The first doubt about the rows, or about a column that the table has among those `used`.
    pub fn doubt<'a>(&self, used: impl IntoIterator<Item = (&'a str, Use)>) -> Option<Doubt> {
        let of_rows = self
            .columns()
            .find_map(|(_, column)| column.doubt(Use::Rows));
        of_rows.or_else(|| {
            used.into_iter()
                .find_map(|(name, used)| self.get(name)?.doubt(used))
        })
    }

    /// The first doubt that handing the whole table to a program raises.
    pub fn any_doubt(&self) -> Option<Doubt> {
        self.doubt(self.names().cartesian_product([Use::Number, Use::People]))
    }

    /// The table with a doubt about its rows, which every column carries so that none can leave it behind.
    #[must_use]
    pub fn doubted(mut self, about: &About) -> Self {
        for (name, column) in &mut self.columns {
            *column = column.clone().doubted(name, about.clone());
        }
        self
    }

    /// Removes the doubts that have lapsed, and those that are `allowed`, which it returns.
    pub fn settle(&mut self, allowed: &[DoubtName]) -> Vec<Doubt> {
        let mut settled = Vec::new();
        for (_, column) in &mut self.columns {
            for doubt in column.take_doubts() {
                match doubt.raised(column) {
                    Some(raised) if settled.contains(&raised) => {}
                    Some(raised) if allowed.contains(&raised.name) => settled.push(raised),
                    Some(_) => *column = column.clone().with_doubts([doubt]),
                    None => {}
                }
            }
        }
        settled
    }
}
