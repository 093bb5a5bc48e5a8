//! The columns of a large Parquet file that stay in it until something reads them.
//!
//! A column stays only if its first rows and its last settle all that reading it whole would find: its type, and that it is in no doubt.

use std::{collections::HashMap, sync::Arc};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type;

use super::limits::Room;
use super::names::SelectedColumn;
use super::{ReadError, ReadOptions, arrow, doubts, parquet_schema, text::amounts, unwind};
use crate::parquet::{Columns, is_text};
use crate::{Array, Column, ColumnType, InFile, Summary};

/// A file of fewer rows is decoded whole.
pub const MIN_DEFERRED_ROWS: usize = 1 << 16;
const HEAD_ROWS: usize = 8192;

/// A user's Parquet file.
#[derive(Clone)]
pub struct DeferredFile(Arc<(Columns, Room)>);

impl DeferredFile {
    pub(super) fn new(content: Bytes, metadata: ArrowReaderMetadata, limit: u64) -> Self {
        Self(Arc::new((
            Columns::new(content, metadata),
            Room::new(limit),
        )))
    }

    /// A file that has been loaded before.
    pub fn open(content: Bytes, limit: u64) -> Result<Self, ReadError> {
        let load = || parquet_schema::load(&content).map_err(parquet_schema::explain);
        let metadata = unwind::catch_panic("Parquet", load)?;
        Ok(Self::new(content, metadata, limit))
    }

    /// Decodes one of the columns that stayed.
    pub fn column(&self, file_name: &str, position: usize) -> Result<Column, String> {
        let (file, room) = &*self.0;
        let convert = |array: &ArrayRef| {
            let far = || "it has a date beyond the calendar, or an unknown time zone".to_owned();
            arrow::flat(array).ok_or_else(far)
        };
        let make_room = |bytes| room.take(bytes).map_err(|error| error.to_string());
        let read = unwind::catch_panic("Parquet", || Ok(file.read(position, convert, make_room)));
        (read.map_err(|error| error.to_string()).flatten())
            .map_err(|cause| format!("{file_name}: {cause}; write that file again"))
    }

    pub(super) fn reader(
        &self,
        columns: &[SelectedColumn],
    ) -> ParquetRecordBatchReaderBuilder<Bytes> {
        let file = &self.0.0;
        file.reader(&file.metadata, columns.iter().map(|column| column.position))
    }

    /// By position, those of the `chosen` columns that can stay. `is_plain` says whether no setting or annotation changes one.
    ///
    /// The store keeps the file for them. So none stays under `select`, which would leave it holding columns that the user left out.
    pub(super) fn columns(
        &self,
        chosen: &[SelectedColumn],
        options: &ReadOptions,
        is_plain: impl Fn(&SelectedColumn) -> bool,
    ) -> Result<HashMap<usize, Column>, ReadError> {
        let ((file, room), metadata) = (&*self.0, &self.0.0.metadata);
        let sizes = metadata
            .metadata()
            .row_groups()
            .iter()
            .map(|group| group.num_rows());
        let sizes = Vec::from_iter(sizes.map(|rows| usize::try_from(rows).unwrap_or(0)));
        let rows: usize = sizes.iter().sum();
        let roots = metadata.parquet_schema().root_schema().get_fields();
        let has_fixed_type = |position: usize| {
            use DataType::*;
            let kind = metadata.schema().field(position).data_type();
            is_text(kind)
                || kind.is_signed_integer()
                || matches!(
                    kind,
                    UInt8 | UInt16 | UInt32 | Float32 | Float64 | Boolean | Date32
                )
                || matches!(kind, Timestamp(..))
                    && roots[position].get_physical_type() != Type::INT96
        };
        let may_stay =
            |column: &&SelectedColumn| is_plain(column) && has_fixed_type(column.position);
        let is_changed = options.select.is_some() || options.listed_missing().next().is_some();
        let candidates = Vec::from_iter(chosen.iter().filter(may_stay).cloned());
        let stays = rows >= MIN_DEFERRED_ROWS && !is_changed && !candidates.is_empty();
        let Some(file_name) = options.deferred_as.as_ref().filter(|_| stays) else {
            return Ok(HashMap::new());
        };
        let first_batch =
            |reader: ParquetRecordBatchReaderBuilder<Bytes>| -> Result<RecordBatch, ReadError> {
                let mut batches = reader.build().map_err(parquet_schema::explain)?;
                let batch = batches.next().ok_or("it holds fewer rows than it states");
                (batch.map_err(ReadError::damaged("Parquet"))?)
                    .map_err(ReadError::damaged("Parquet"))
            };
        let group = sizes.iter().rposition(|rows| *rows > 0).unwrap_or(0);
        let head = first_batch(self.reader(&candidates).with_batch_size(HEAD_ROWS))?;
        let last = self.reader(&candidates).with_row_groups(vec![group]);
        let last = first_batch(last.with_offset(sizes[group] - 1))?;
        let mut columns = HashMap::new();
        for (at, SelectedColumn { name, position, .. }) in candidates.into_iter().enumerate() {
            let mut ends = Vec::new();
            for batch in [&head, &last] {
                arrow::convert(&name, batch.column(at), room.limit, &mut ends)?;
            }
            let [(_, head), (_, last)] = &ends[..] else {
                continue;
            };
            if !is_settled(head, last) {
                continue;
            }
            let bytes = head.arrow().to_data().get_slice_memory_size().unwrap_or(0);
            let bytes = bytes
                .div_ceil(head.len())
                .saturating_mul(rows)
                .min(room.limit as usize);
            let summary = Summary {
                kind: head.kind(),
                rows,
                bytes,
                is_blank: false,
            };
            let (content, limit, this) = (file.content.clone(), room.limit, self.clone());
            let (name, file_name) = (file_name.clone(), file_name.clone());
            let in_file = InFile {
                name,
                content,
                position,
                limit,
            };
            let column = Column::encoded(summary, Some(in_file), move || {
                this.column(&file_name, position)
            });
            columns.insert(position, column);
        }
        Ok(columns)
    }
}

/// Whether a column that starts and ends so holds neither dates nor amounts as text, and no total.
fn is_settled(head: &Column, last: &Column) -> bool {
    let may_be_total = |end: &Column, skipped| {
        let total = end.value(0).number();
        total.is_some_and(|total| doubts::sum_below(total, head.values().skip(skipped)).is_some())
    };
    match head.array() {
        Array::Text(cells) => {
            head.len() - head.missing() >= amounts::SAMPLE
                && amounts::example(cells).is_none()
                && head.clone().dates_if_possible().kind() == ColumnType::Text
        }
        _ => !head.is_blank() && !may_be_total(head, 1) && !may_be_total(last, 0),
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::types::Int16Type;
    use arrow_array::{
        BooleanArray, DictionaryArray, Float32Array, Int32Array, StringArray,
        TimestampNanosecondArray,
    };
    use parquet::{arrow::ArrowWriter, file::properties::WriterProperties};

    use super::*;
    use crate::read::read;

    #[test]
    fn a_column_is_the_same_whether_it_stays_in_its_file_or_is_read_at_once() {
        const ROWS: i32 = 70_000;
        let texts = |cell: fn(i32) -> Option<String>| {
            Arc::new(StringArray::from_iter((0..ROWS).map(cell))) as ArrayRef
        };
        let ints = |cell: fn(i32) -> Option<i32>| {
            Arc::new(Int32Array::from_iter((0..ROWS).map(cell))) as ArrayRef
        };
        let floats = (0..ROWS).map(|row| [0.5, f32::NAN, -0.0, row as f32][row as usize % 4]);
        let levels = (0..ROWS).map(|row| [Some("b"), None, Some("a")][row as usize % 3]);
        let nanos = (0..i64::from(ROWS)).map(|row| row * 1000 + i64::from(row > 60_000));
        let stay: [(&str, ArrayRef); 7] = [
            ("floats", Arc::new(Float32Array::from_iter_values(floats))),
            ("ints", ints(|row| (row % 5 > 0).then_some(row % 90))),
            (
                "flags",
                Arc::new(BooleanArray::from_iter(
                    (0..ROWS).map(|row| Some(row % 3 == 0)),
                )),
            ),
            (
                "few",
                texts(|row| (row % 7 > 0).then(|| format!("level {}", row / 9000))),
            ),
            ("many", texts(|row| Some(format!("name {row}")))),
            (
                "levels",
                Arc::new(DictionaryArray::<Int16Type>::from_iter(levels)),
            ),
            (
                "late nanoseconds",
                Arc::new(TimestampNanosecondArray::from_iter_values(nanos)),
            ),
        ];
        let are_read = [
            (
                "dates",
                texts(|row| Some(format!("2026-01-{:02}", row % 28 + 1))),
            ),
            (
                "late dates",
                texts(|row| (row > 9000).then(|| "2026-01-01".into())),
            ),
            ("amounts", texts(|row| Some(format!("${row}")))),
            (
                "total",
                ints(|row| Some(if row == ROWS - 1 { ROWS - 1 } else { 1 })),
            ),
        ];
        let batch = RecordBatch::try_from_iter(stay.iter().chain(&are_read).cloned()).unwrap();
        let groups = WriterProperties::builder()
            .set_max_row_group_row_count(Some(30_000))
            .build();
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(groups)).unwrap();
        writer.write(&batch).unwrap();
        let file = Bytes::from(writer.into_inner().unwrap());

        let (deferred, _) = read(
            file.clone(),
            &ReadOptions {
                deferred_as: Some("people.parquet".into()),
                ..Default::default()
            },
        )
        .unwrap();
        let stayed = deferred
            .columns()
            .filter(|(_, column)| column.in_file().is_some());
        assert_eq!(
            Vec::from_iter(stayed.map(|(name, _)| name)),
            stay.map(|(name, _)| name)
        );
        let (whole, _) = read(file, &ReadOptions::default()).unwrap();
        assert!(
            whole
                .columns()
                .all(|(_, column)| column.in_file().is_none())
        );
        assert_eq!(deferred.digest(), whole.digest());
        assert!(deferred == whole && !whole.column("total").unwrap().doubts().is_empty());
    }
}
