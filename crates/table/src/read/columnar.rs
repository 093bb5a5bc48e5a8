//! Parquet and Arrow IPC files from any writer.

use std::collections::HashMap;
use std::io::Cursor;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::Schema;
use bytes::Bytes;
use itertools::Itertools;
use rayon::prelude::*;

use super::names::{self, SelectedColumn};
use super::{Columns, Diagnostics, ReadError, ReadOptions, arrow, int96, limits, periods, unwind};
use super::{DeferredFile, limits::Room, parquet_schema, range_index::RangeIndex};
use crate::Column;

const BATCH_ROWS: usize = 8192;
/// The most threads that share out a Parquet file's columns.
const PARQUET_READERS: usize = 16;
/// What opens each message of an Arrow stream.
const CONTINUATION: [u8; 4] = [0xff; 4];

/// A format with columns and types of its own.
#[derive(Clone, Copy)]
pub enum Format {
    /// Apache Parquet.
    Parquet,
    /// An Arrow IPC file, also called Feather.
    ArrowFile,
    /// An Arrow IPC stream.
    ArrowStream,
}

impl Format {
    /// The format that the first bytes announce.
    pub fn of(content: &[u8]) -> Option<Self> {
        // A header row may start with the letters PAR1 too; Parquet follows them with binary.
        let binary = content
            .iter()
            .take(64)
            .any(|byte| matches!(byte, 0..=8 | 14..=31));
        if content.starts_with(b"PAR1") && binary {
            Some(Self::Parquet)
        } else if content.starts_with(b"ARROW1\0") {
            Some(Self::ArrowFile)
        } else {
            content
                .starts_with(&CONTINUATION)
                .then_some(Self::ArrowStream)
        }
    }

    /// Its name in messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Parquet => "Parquet",
            Self::ArrowFile | Self::ArrowStream => "Arrow IPC",
        }
    }
}

/// Reads the chosen columns.
pub fn read(
    format: Format,
    content: Bytes,
    limit: u64,
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Columns, ReadError> {
    let name = format.name();
    let (mut periods, mut index) = (HashMap::new(), None);
    let room = Room::new(limit);
    let choose = |schema: &Schema,
                  diagnostics: &mut Diagnostics,
                  periods: &mut HashMap<_, _>,
                  index: &mut Option<_>| {
        let mut header = Vec::from_iter(schema.fields().iter().map(|field| field.name().clone()));
        // `columns` names the columns that the file stores.
        let range =
            RangeIndex::of(schema).filter(|_| options.columns.is_none() && !header.is_empty());
        header.extend(range.iter().map(|range| range.name.clone()));
        let mut chosen = names::choose(&header, options, diagnostics)?;
        *index = range.zip(chosen.pop_if(|last| last.position == schema.fields().len()));
        let frequencies = periods::frequencies(schema);
        for column in &chosen {
            if let Some(frequency) = frequencies.get(&header[column.position]) {
                periods.insert(column.name.clone(), frequency.clone());
            }
        }
        let positions: Vec<usize> = chosen.iter().map(|column| column.position).collect();
        Ok::<_, ReadError>((chosen, positions))
    };
    let mut columns = unwind::catch_panic(name, || {
        let batches: Box<dyn RecordBatchReader> = match format {
            Format::Parquet => {
                let metadata = parquet_schema::load(&content).map_err(parquet_schema::explain)?;
                let (chosen, positions) =
                    choose(metadata.schema(), diagnostics, &mut periods, &mut index)?;
                let groups = metadata.metadata().row_groups();
                let rows = groups.iter().fold(0, |rows: u64, group| {
                    rows.saturating_add(group.num_rows().unsigned_abs())
                });
                limits::check_size(rows.saturating_mul(8 * positions.len() as u64), limit)?;
                let metadata = int96::widen(&content, metadata, &positions)
                    .map_err(parquet_schema::explain)?;
                let is_plain = |column: &SelectedColumn| {
                    !options.types.contains_key(&column.name) && !periods.contains_key(&column.name)
                };
                let file = DeferredFile::new(content, metadata, limit);
                let mut deferred = file.columns(&chosen, options, is_plain)?;
                let read = |some: &[SelectedColumn]| {
                    let places = Vec::from_iter(0..some.len());
                    let batches = file.reader(some).with_batch_size(BATCH_ROWS).build();
                    let batches = batches.map_err(parquet_schema::explain)?;
                    collect(name, batches, some, &places, &room)
                };
                let mut rest = chosen.clone();
                rest.retain(|column| !deferred.contains_key(&column.position));
                let pieces = rest.par_chunks(rest.len().div_ceil(PARQUET_READERS).max(1));
                let pieces: Vec<_> = pieces
                    .map(|some| unwind::catch_panic(name, || read(some)))
                    .collect();
                let mut decoded = pieces
                    .into_iter()
                    .flatten_ok()
                    .collect::<Result<Vec<_>, _>>()?
                    .into_iter();
                let mut columns = Vec::new();
                for column in chosen {
                    match deferred.remove(&column.position) {
                        Some(cells) => columns.push((column.name, cells)),
                        None => columns.extend(decoded.next().into_iter().flatten()),
                    }
                }
                if columns
                    .iter()
                    .any(|(_, column)| column.len() as u64 != rows)
                {
                    return Err(ReadError::damaged(name)(
                        "it holds another number of rows than it states",
                    ));
                }
                return Ok(columns);
            }
            Format::ArrowFile => {
                check_unpacked_size(content.get(8..).unwrap_or_default(), limit)?;
                let reader = FileReader::try_new(Cursor::new(content), None);
                Box::new(reader.map_err(ReadError::damaged(name))?)
            }
            Format::ArrowStream => {
                check_unpacked_size(&content, limit)?;
                let reader = StreamReader::try_new(Cursor::new(content), None);
                Box::new(reader.map_err(ReadError::damaged(name))?)
            }
        };
        let (chosen, positions) = choose(&batches.schema(), diagnostics, &mut periods, &mut index)?;
        Ok(collect(name, batches, &chosen, &positions, &room)?.concat())
    })?;
    for (name, column) in &mut columns {
        if let Some(frequency) = periods.get(name) {
            *column = periods::convert(name, column.clone(), frequency)?;
        }
    }
    if let (Some((range, chosen)), Some((_, first))) = (index, columns.first()) {
        columns.extend(
            range
                .column(first.len())
                .map(|column| (chosen.name, column)),
        );
    }
    Ok(columns)
}

/// Converts the batches' columns at `places` and joins them. A struct becomes several columns.
fn collect(
    format: &'static str,
    batches: impl RecordBatchReader,
    chosen: &[SelectedColumn],
    places: &[usize],
    room: &Room,
) -> Result<Vec<Columns>, ReadError> {
    let convert = |batch: &RecordBatch| -> Result<Vec<Columns>, ReadError> {
        let of_column = |(column, place): (&SelectedColumn, &usize)| {
            let mut columns = Vec::new();
            arrow::convert(&column.name, batch.column(*place), room.limit, &mut columns)?;
            Ok(columns)
        };
        chosen.iter().zip(places).map(of_column).collect()
    };
    let mut columns = convert(&RecordBatch::new_empty(batches.schema()))?;
    let mut pieces = vec![Vec::new(); columns.iter().map(Vec::len).sum()];
    for batch in batches {
        let converted = convert(&batch.map_err(ReadError::damaged(format))?)?;
        for (pieces, (_, piece)) in pieces.iter_mut().zip(converted.into_iter().flatten()) {
            room.take(piece.arrow().to_data().get_slice_memory_size().unwrap_or(0) as u64)?;
            pieces.push(piece);
        }
    }
    for ((_, column), pieces) in columns.iter_mut().flatten().zip(pieces) {
        let pieces = Vec::from_iter(pieces.iter().map(|piece| (Some(piece), piece.len())));
        *column = arrow::text_if_possible(match pieces.is_empty() {
            true => column.clone(),
            false => Column::stack(&pieces),
        });
    }
    Ok(columns)
}

/// Adds up the sizes that a stream's compressed buffers declare, which the decoder enforces.
fn check_unpacked_size(mut stream: &[u8], limit: u64) -> Result<(), ReadError> {
    let mut total: u64 = 0;
    while let Some((size, rest)) = first_message_size(stream) {
        total = total.saturating_add(size);
        stream = rest;
    }
    limits::check_size(total, limit)
}

/// The unpacked size of a stream's first message, and what follows it.
fn first_message_size(stream: &[u8]) -> Option<(u64, &[u8])> {
    let (length, rest) = stream.strip_prefix(&CONTINUATION)?.split_first_chunk()?;
    let (header, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    let message = arrow_ipc::root_as_message(header).ok()?;
    let (body, rest) = rest.split_at_checked(usize::try_from(message.bodyLength()).ok()?)?;
    let batch = message
        .header_as_record_batch()
        .or_else(|| message.header_as_dictionary_batch()?.data());
    let buffers = batch
        .filter(|batch| batch.compression().is_some())
        .and_then(|batch| batch.buffers());
    let declared = |buffer: &arrow_ipc::Buffer| {
        let prefix = body
            .get(usize::try_from(buffer.offset()).ok()?..)?
            .first_chunk()?;
        u64::try_from(i64::from_le_bytes(*prefix))
            .ok()
            .filter(|_| buffer.length() >= 8)
    };
    let sizes = buffers.into_iter().flatten().filter_map(declared);
    Some((sizes.fold(0, u64::saturating_add), rest))
}
