//! One task, made self-contained, and the carrying out of it, which is the same here and on a cluster.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::PoisonError,
    time::Instant,
};

use serde::{Deserialize, Serialize};

use super::{Ingredients, TaskId};
use crate::{
    spec::{Faults, Node},
    stage::{Context, Kind, Outputs, Remarks, Settings, StageError},
    store::{Details, Record, Sealed, Store, Stored},
    table::{Absent, Digest, Gathered, Part, Table, Value},
};

/// An artifact that a task reads, and the task that made it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Need {
    pub task: TaskId,
    pub stored: Stored,
}

/// One gathered task: its labels, and its output or the reason that there is none.
pub(super) type Piece = (Vec<(String, Value)>, Result<Need, String>);

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Order {
    pub ingredients: Ingredients,
    pub inputs: Vec<(String, Need)>,
    pub gathers: Vec<(Vec<String>, Vec<Piece>)>,
    pub producer: String,
}

pub(super) fn gathered(
    pieces: &[Piece],
    load: impl Fn(&Need) -> Result<Table, StageError>,
) -> Result<Gathered, StageError> {
    let mut gathered = Gathered::default();
    for (labels, piece) in pieces {
        let labels = labels.clone();
        match piece {
            Ok(need) => gathered.parts.push(Part {
                labels,
                table: load(need)?,
            }),
            Err(reason) => gathered.absent.push(Absent {
                labels,
                reason: reason.clone(),
            }),
        }
    }
    Ok(gathered)
}

impl Order {
    pub fn needs(&self) -> impl Iterator<Item = &Need> {
        let gathered = self
            .gathers
            .iter()
            .flat_map(|(_, pieces)| pieces)
            .flat_map(|(_, piece)| piece);
        self.inputs.iter().map(|(_, need)| need).chain(gathered)
    }

    /// Puts the inputs into the context.
    pub fn load(
        &self,
        context: &mut Context,
        load: impl Fn(&Need) -> Result<Table, StageError>,
    ) -> Result<(), StageError> {
        for (port, need) in &self.inputs {
            context.inputs.insert(port.clone(), load(need)?);
        }
        for (from, pieces) in &self.gathers {
            context
                .gathers
                .insert(from.clone(), gathered(pieces, &load)?);
        }
        Ok(())
    }

    /// Runs the stage and stores its outputs, the record last. Nothing of a cancelled task is stored.
    pub fn perform(
        &self,
        kind: &Kind,
        body: &Node,
        context: Context,
        store: &Store,
    ) -> Result<(Sealed, Outputs), StageError> {
        let mut faults = Faults::default();
        let settings = body.read_with(kind.read, true, &mut faults);
        let settings = settings.ok_or_else(|| StageError::new(faults.to_string()))?;
        let work = || self.compute(kind, settings.as_ref(), context, store);
        // A scope moves the work onto the rayon pool.
        let work = || {
            if settings.waits() {
                work()
            } else {
                rayon::scope(|_| work())
            }
        };
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
            let text = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            let message = format!("the stage panicked: {}", text.unwrap_or("no message"));
            Err(StageError::new(message).hint(format!(
                "this is a fault in `{}`; please report it",
                kind.name
            )))
        })
    }

    fn compute(
        &self,
        kind: &Kind,
        settings: &dyn Settings,
        context: Context,
        store: &Store,
    ) -> Result<(Sealed, Outputs), StageError> {
        let begun = Instant::now();
        let mut made = settings.run(&context)?;
        let seconds = begun.elapsed().as_secs_f64();
        if context.cancelled() {
            return Err(StageError::new("interrupted"));
        }
        let Remarks {
            notes,
            warnings,
            log,
        } = {
            let context = context;
            context
                .remarks
                .into_inner()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let mut tables = Outputs::new();
        for output in settings.outputs() {
            let found = made.iter().position(|(name, _)| *name == output.name);
            let missing =
                || StageError::new(format!("it did not give its output `{}`", output.name));
            tables.push(made.swap_remove(found.ok_or_else(missing)?));
        }
        let outputs = tables
            .iter()
            .map(|(name, table)| store.put_table(name, table))
            .collect::<Result<_, _>>()?;
        let pinned = self
            .ingredients
            .parts
            .values()
            .filter_map(|part| part.strip_prefix("sha256:"));
        let record = Record {
            key: self.ingredients.key(),
            outputs,
            producer: self.producer.clone(),
            created: Record::now(),
            seconds,
            sources: pinned.map(String::from).collect(),
            notes,
            warnings,
            id: Digest::ZERO,
        };
        let header = |(name, table): &(String, Table)| {
            (name.clone(), table.names().map(String::from).collect())
        };
        let details = Details {
            ingredients: serde_json::value::to_raw_value(&self.ingredients)?,
            effortlab: env!("CARGO_PKG_VERSION").to_owned(),
            columns: tables.iter().filter(|_| kind.early).map(header).collect(),
            log,
        };
        let sealed = Sealed::new(record, &details)?;
        store.put_record(&sealed)?;
        Ok((sealed, tables))
    }
}

/// Sizes the rayon pool, unless the program already has.
pub(super) fn start_pool(threads: usize) {
    static STARTED: std::sync::Once = std::sync::Once::new();
    STARTED.call_once(|| {
        drop(
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .stack_size(16 << 20)
                .build_global(),
        )
    });
}
