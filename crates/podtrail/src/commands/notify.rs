//! `podtrail notify`.

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;
use podtrail_ingest::runtime;
use podtrail_lake::Lake;
use podtrail_notify::{Delivery, Notifier};

use crate::pipeline::{LakeArgs, Pipeline, Span, alerts};
use crate::terminal::plain;

#[derive(clap::Args)]
#[command(after_help = "List the receivers, and the alerts that each gets, under `alerts` in the pipeline file.")]
pub(crate) struct Args {
    /// Do one round and exit, with 2 if a receiver could not be reached
    #[arg(long)]
    once: bool,
    /// How often to look for new commits, which takes one request
    #[arg(long, value_name = "DURATION", default_value = "2s", conflicts_with = "once")]
    interval: Span,
    /// Serve /metrics, with the open violations, and /healthz and /readyz
    #[arg(long, value_name = "ADDR", conflicts_with = "once")]
    metrics_listen: Option<std::net::SocketAddr>,
    #[command(flatten)]
    lake: LakeArgs,
}

pub(crate) fn run(args: Args, pipeline: Pipeline) -> anyhow::Result<ExitCode> {
    let has_work = !pipeline.alerts.is_empty() || args.metrics_listen.is_some();
    ensure!(has_work, "there is nobody to tell: give --pipeline a file with `alerts`");
    ensure!(args.interval.0 > Duration::ZERO, "--interval must be more than zero");
    runtime().block_on(async {
        let routes = alerts::routes(&pipeline)?;
        let lake = Lake::open(&args.lake.location(&pipeline)).await?;
        let mut notifier = Notifier::new(lake, pipeline.choice()?, routes, pipeline.serve.url.as_ref());
        if args.once {
            return tell(notifier.once().await?);
        }
        let terminated = podtrail_http::terminated()?;
        if let Some(address) = args.metrics_listen {
            notifier.status.serve(address)?;
        }
        tokio::select! {
            never = notifier.follow(args.interval.0) => match never {},
            () = terminated => Ok(ExitCode::SUCCESS),
        }
    })
}

fn tell(deliveries: Vec<Delivery>) -> anyhow::Result<ExitCode> {
    let (mut has_failed, mut printed) = (false, Ok(()));
    for Delivery { route, sent, error } in deliveries {
        printed = printed.and_then(|()| writeln!(std::io::stdout(), "{}: {sent} sent", plain(&route)));
        if let Some(error) = error {
            crate::logging::fatal(&anyhow::Error::new(error).context(format!("alerts for {route:?} wait")));
            has_failed = true;
        }
    }
    // A closed pipe must not hide that alerts wait.
    if has_failed { Ok(ExitCode::from(2)) } else { Ok(printed.map(|()| ExitCode::SUCCESS)?) }
}
