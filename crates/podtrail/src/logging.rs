//! Messages on standard error: sentences for people, or JSON lines for a log pipeline.

use std::fmt;
use std::io::Write;
use std::panic::PanicHookInfo;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

use crate::terminal::{Format, plain};

/// The libraries' own messages below warnings are noise, and this target is a prefix of each of our crates'.
const DEFAULT_FILTER: &str = "warn,podtrail=info";
const FILTER_VARIABLE: &str = "PODTRAIL_LOG";

pub(crate) fn start(format: Option<Format>) {
    std::panic::set_hook(Box::new(log_panic));
    let wanted = std::env::var(FILTER_VARIABLE).unwrap_or_default();
    let filter = EnvFilter::builder().parse_lossy(if wanted.is_empty() { DEFAULT_FILTER } else { &wanted });
    let logs =
        tracing_subscriber::fmt().with_writer(std::io::stderr).with_env_filter(filter).log_internal_errors(false);
    if let Some(Format::Json) = format {
        return logs.json().flatten_event(true).init();
    }
    let fields = debug_fn(|out, field, value| match (field.name(), plain(&format!("{value:?}"))) {
        ("message", text) => out.write_str(&text),
        (name, text) => write!(out, "{name}={text}"),
    });
    logs.fmt_fields(fields.delimited(" ")).event_format(Sentence).init();
}

/// Tells where podtrail panicked. A formatted message is left out, because it can quote an event and its secrets.
fn log_panic(panic: &PanicHookInfo<'_>) {
    let place = panic.location().map(ToString::to_string).unwrap_or_default();
    let cause = panic.payload().downcast_ref::<&str>().map(|cause| format!(" ({cause})")).unwrap_or_default();
    fatal(&anyhow::anyhow!("podtrail panicked at {place}{cause}, which is a bug: please report it"));
}

/// Says why the command failed. No filter silences that.
pub(crate) fn fatal(error: &anyhow::Error) {
    let sentence = plain(&podtrail_http::with_causes(error.as_ref()));
    if tracing::enabled!(Level::ERROR) {
        tracing::error!("{sentence}");
    } else {
        // With standard error closed, there is nobody left to tell.
        let _ = writeln!(std::io::stderr(), "podtrail: error: {sentence}");
    }
}

struct Sentence;

impl<S, N> FormatEvent<S, N> for Sentence
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut out: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        out.write_str(match *event.metadata().level() {
            Level::ERROR => "podtrail: error: ",
            Level::WARN => "podtrail: warning: ",
            _ => "podtrail: ",
        })?;
        context.format_fields(out.by_ref(), event)?;
        writeln!(out)
    }
}
