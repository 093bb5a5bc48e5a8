//! The log on standard error, and the timeline that `--trace` writes.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fmt::Debug, fs::File};

use tracing::{Level, field::Field, span};
use tracing_chrome::{ChromeLayerBuilder, EventOrSpan, FlushGuard};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::{Layer, Registry, filter::Targets};

use super::{Failure, print};

/// The targets of all our spans and events.
const TARGETS: [&str; 7] = [
    "effortlab::plan",
    "effortlab::key",
    "effortlab::cache",
    "effortlab::task",
    "effortlab::transfer",
    "effortlab::program",
    "effortlab::slurm",
];

/// Installs the log and the timeline, if either is asked for.
pub fn start(verbose: u8, trace: Option<&Path>) -> Result<Option<Trace>, Failure> {
    let mut layers = Vec::new();
    if let Some(filter) = filter(verbose)? {
        let log = tracing_subscriber::fmt::layer().with_ansi(false);
        layers.push(log.with_writer(|| LogLine).with_filter(filter).boxed());
    }
    let trace = trace.map(Trace::create).transpose()?.map(|(trace, layer)| {
        layers.push(layer);
        trace
    });
    // Unlike `try_init`, this does not forward the `log` crate, where the HTTP client writes signed addresses.
    if !layers.is_empty()
        && tracing::subscriber::set_global_default(Registry::default().with(layers)).is_err()
        && trace.is_some()
    {
        return Err(Failure::usage(
            "--trace cannot be used: this process already has a tracing subscriber",
        ));
    }
    Ok(trace)
}

/// Takes one whole event in each write, and keeps it to one line whatever names it holds.
struct LogLine;

impl Write for LogLine {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        print::Line::Log.print(String::from_utf8_lossy(event).trim_end_matches('\n'));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The filter in `EFFORTLAB_LOG`, with the default level that `--verbose` sets.
fn filter(verbose: u8) -> Result<Option<Targets>, Failure> {
    let text = std::env::var_os("EFFORTLAB_LOG").unwrap_or_default();
    let text = text.to_string_lossy();
    let directives = text.split(',').map(str::trim).filter(|d| !d.is_empty());
    let directives = Vec::from_iter(directives).join(",");
    let mut filter = None;
    if !directives.is_empty() {
        let parsed = directives.parse::<Targets>();
        let invalid = |error| format!("EFFORTLAB_LOG=`{text}` is not a valid filter: {error}");
        filter = Some(parsed.map_err(|error| Failure::usage(invalid(error)))?);
    }
    // A misspelt level parses as a target. This is no error, since a custom stage may have targets of its own.
    for (target, _) in filter.iter().flatten() {
        if !TARGETS.iter().any(|known| known.starts_with(target)) {
            let levels = ["off", "error", "warn", "info", "debug", "trace"];
            let hint = effortlab_text::suggest::hint(target, TARGETS.into_iter().chain(levels));
            print::warning(format_args!(
                "`{target}` in EFFORTLAB_LOG is neither a level nor a target of effortlab; {hint}"
            ));
        }
    }
    Ok(match verbose {
        0 => filter,
        1 => Some(filter.unwrap_or_default().with_default(Level::INFO)),
        _ => Some(filter.unwrap_or_default().with_default(Level::DEBUG)),
    })
}

/// A timeline that is being written, as Chrome trace JSON.
pub struct Trace {
    path: PathBuf,
    guard: FlushGuard,
    error: Arc<OnceLock<io::Error>>,
}

type BoxedLayer = Box<dyn Layer<Registry> + Send + Sync>;

impl Trace {
    fn create(path: &Path) -> Result<(Self, BoxedLayer), Failure> {
        // In `run --trace pipeline.yaml`, the flag takes the pipeline as its value.
        if path.extension().is_some_and(|e| e == "yaml" || e == "yml") || is_foreign(path) {
            return Err(Failure::usage(format!(
                "--trace would overwrite {}; name a file for the timeline, as in `--trace trace.json`",
                path.display()
            )));
        }
        let file = File::create(path).map_err(|error| unwritable(path, &error))?;
        let error = Arc::default();
        let (layer, guard) = ChromeLayerBuilder::new()
            .writer(TraceFile(file, Arc::clone(&error)))
            .include_args(true)
            .include_locations(false)
            .name_fn(Box::new(label))
            .build();
        let layer = SpanLabels
            .and_then(layer)
            .with_filter(Targets::new().with_default(Level::DEBUG));
        let path = path.to_owned();
        Ok((Self { path, guard, error }, layer.boxed()))
    }

    /// Completes the file.
    pub fn finish(self) -> Result<(), Failure> {
        drop(self.guard);
        self.error
            .get()
            .map_or(Ok(()), |error| Err(unwritable(&self.path, error)))
    }
}

/// Whether `path` is a file with anything in it but a timeline of ours, finished or not.
fn is_foreign(path: &Path) -> bool {
    let mut head = Vec::new();
    if path.is_file() {
        drop(File::open(path).and_then(|file| file.take(4096).read_to_end(&mut head)));
    }
    let head = String::from_utf8_lossy(&head);
    let has_no_event = ["", "[\n", "[\n\n]"].contains(&&*head);
    !(has_no_event || head.starts_with("[\n{") && head.contains(r#""cat":"effortlab::"#))
}

fn unwritable(path: &Path, error: &io::Error) -> Failure {
    Failure::failed(format!(
        "cannot write the trace {}: {error}",
        path.display()
    ))
}

/// Keeps its first write error for [`Trace::finish`], since `tracing_chrome` would panic on it.
struct TraceFile(File, Arc<OnceLock<io::Error>>);

impl Write for TraceFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Err(error) = self.0.write_all(bytes) {
            self.1.get_or_init(|| error);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A span's name followed by its `name` field, as in `task fit[seed=1]`.
struct Label(String);

/// Gives each span its [`Label`].
struct SpanLabels;

impl Layer<Registry> for SpanLabels {
    fn on_new_span(&self, fields: &span::Attributes, id: &span::Id, context: Context<Registry>) {
        let mut label = fields.metadata().name().to_owned();
        fields.record(&mut |field: &Field, value: &dyn Debug| {
            label.extend((field.name() == "name").then(|| format!(" {value:?}")));
        });
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(Label(label));
        }
    }
}

/// What the timeline calls a span or an event.
fn label(item: &EventOrSpan<Registry>) -> String {
    let mut label = String::new();
    match item {
        EventOrSpan::Span(span) => label.extend(span.extensions().get().map(|l: &Label| &*l.0)),
        EventOrSpan::Event(event) => event.record(&mut |field: &Field, value: &dyn Debug| {
            label.extend((field.name() == "message").then(|| format!("{value:?}")));
        }),
    }
    label
}
