//! Amounts with a currency or percent sign, such as `$41,670` and `14.25%`.
//!
//! They are numbers only where `types` says so, since `5%` is as often the name of a level.

use arrow_array::LargeStringArray;

use crate::read::{ReadError, numbers::looks_numeric};
use crate::{Array, Column};

/// How many cells show whether a column holds amounts.
pub const SAMPLE: usize = 1000;

fn is_sign(character: char) -> bool {
    matches!(
        character,
        '%' | '$' | '¢' | '£' | '¥' | '\u{20a0}'..='\u{20c0}'
    )
}

/// A cell's number as text, and its unit: a sign as in `R$`, a code as in `USD`, or none.
fn split(cell: &str) -> Option<(String, &str)> {
    // Accountants put a negative amount in parentheses, around or inside its sign.
    let mut minuses = 0;
    let mut unsigned = |text| -> &str {
        let text: &str = str::trim(text);
        let enclosed = text
            .strip_prefix('(')
            .and_then(|inside| inside.strip_suffix(')'));
        let inner = enclosed.or_else(|| text.strip_prefix(['-', '\u{2212}']));
        minuses += usize::from(inner.is_some());
        inner
            .or_else(|| text.strip_prefix('+'))
            .unwrap_or(text)
            .trim()
    };
    let amount = unsigned(cell);
    let in_unit = |c: char| is_sign(c) || c.is_ascii_uppercase();
    let (number, unit) = match amount.trim_start_matches(in_unit) {
        rest if rest.len() < amount.len() => (rest, &amount[..amount.len() - rest.len()]),
        _ => amount.split_at(amount.trim_end_matches(in_unit).len()),
    };
    let is_code = unit.len() == 3 && number.trim().len() < number.len();
    let is_unit = unit.is_empty() || unit.ends_with(is_sign) || is_code;
    let number = unsigned(number);
    let sign = ["", "-"].get(minuses)?;
    (is_unit && looks_numeric(number)).then(|| (format!("{sign}{number}"), unit))
}

/// The first amount with a sign, if the first cells of a column are nearly all such amounts.
pub fn example(cells: &LargeStringArray) -> Option<&str> {
    let sample = || cells.iter().flatten().take(SAMPLE);
    let has_sign = |cell: &&str| cell.contains(is_sign) && split(cell).is_some();
    sample()
        .find(has_sign)
        .filter(|_| 2 * sample().filter(has_sign).count() > sample().count())
}

/// The column without its unit, and the unit of all its cells, unless there is none.
/// Other cells stay, to be refused as numbers.
pub fn strip(name: &str, column: &Column) -> Result<Option<(Column, String)>, ReadError> {
    let Array::Text(cells) = column.array() else {
        return Ok(None);
    };
    let is_plain =
        |cell: &str| !cell.contains(|c: char| is_sign(c) || c.is_ascii_uppercase() || c == '(');
    if cells.iter().flatten().all(is_plain) {
        return Ok(None);
    }
    let parts = Vec::from_iter(cells.iter().map(|cell| split(cell?)));
    let first = (parts.iter().flatten()).find(|(_, unit)| !unit.is_empty());
    let unit = first.map_or("", |(_, unit)| unit);
    for (row, part) in parts.iter().enumerate() {
        // Beside 12%, a bare 0.12 could be the same or a hundredth of it.
        let may_be_bare =
            |number: &str| unit != "%" || number.trim_matches(['0', '.', ',']).is_empty();
        if let Some((number, own)) = part
            && *own != unit
            && !(own.is_empty() && may_be_bare(number))
        {
            return Err(ReadError::MixedUnits {
                column: name.to_owned(),
                row: row + 1,
                value: cells.value(row).to_owned(),
                unit: unit.to_owned(),
            });
        }
    }
    let bare = (parts.iter().zip(cells))
        .map(|(part, cell)| part.as_ref().map(|(number, _)| &**number).or(cell));
    Ok(Some((Column::texts(bare), unit.to_owned())))
}

/// What another file's column must agree with. As within a file, bare numbers go with a currency but not with percentages.
pub fn conventions(name: &str, unit: &str) -> Vec<(String, String)> {
    let scale = if unit == "%" { "percent" } else { "plain" };
    let mut found = vec![(format!("the scale of `{name}`"), scale.to_owned())];
    found.extend((!unit.is_empty()).then(|| (format!("the unit of `{name}`"), unit.to_owned())));
    found
}
