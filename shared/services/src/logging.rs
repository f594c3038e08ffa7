//! Logs as flat JSON lines: the fields of the enclosing spans and the event's own, with a level for warnings and errors.
//!
//! Log bytes are billed, so a line leaves out the time, which its collector records, and the names of spans and
//! modules.

use std::error::Error;
use std::fmt::Debug;
use std::io::Write;

use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

/// Taskhook's libraries and binaries. Other crates are filtered out, because they may log a receiver's URL or a
/// request.
const OWN_TARGETS: [&str; 4] = ["taskhook", "api", "dispatcher", "ingest"];

pub fn init() {
    tracing::subscriber::set_global_default(build_subscriber(std::io::stdout)).expect("logging is set up once");
    std::panic::set_hook(Box::new(|panic| {
        // A formatted message may hold a secret or a receiver's URL, so only a literal one is logged.
        let cause = panic.payload().downcast_ref::<&str>().copied();
        tracing::error!(location = panic.location().map(tracing::field::display), cause, "panicked");
    }));
}

pub fn build_subscriber(output: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) -> impl Subscriber + Send + Sync {
    let filter = Targets::new().with_targets(OWN_TARGETS.map(|target| (target, Level::INFO)));
    tracing_subscriber::registry().with(JsonLines(output)).with(filter)
}

struct JsonLines<W>(W);

impl<S, W> Layer<S> for JsonLines<W>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    W: for<'a> MakeWriter<'a> + 'static,
{
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        if let Some(span) = context.span(id)
            && let Some(fields) = span.extensions_mut().get_mut::<Fields>()
        {
            values.record(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut line = Fields::default();
        let level = *event.metadata().level();
        if level != Level::INFO {
            line.0.insert("level".into(), level.as_str().into());
        }
        for span in context.event_scope(event).into_iter().flat_map(|scope| scope.from_root()) {
            line.0.extend(span.extensions().get::<Fields>().into_iter().flat_map(|fields| fields.0.clone()));
        }
        event.record(&mut line);
        // A failure to write the log cannot be reported.
        let _ = self.0.make_writer().write_all(format!("{}\n", Value::Object(line.0)).as_bytes());
    }
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Fields {
    fn set_field(&mut self, field: &Field, value: impl Into<Value>) {
        self.0.insert(field.name().into(), value.into());
    }
}

impl Visit for Fields {
    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set_field(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set_field(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set_field(field, value);
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set_field(field, value);
    }

    fn record_error(&mut self, field: &Field, error: &(dyn Error + 'static)) {
        let causes = std::iter::successors(Some(error), |&error| error.source());
        self.set_field(field, causes.map(ToString::to_string).collect::<Vec<_>>().join(": "));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.set_field(field, format!("{value:?}"));
    }
}
