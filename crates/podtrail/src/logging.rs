//! Messages on standard error.

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn start(_args: &Args, _pipeline: &crate::pipeline::Pipeline) {}

pub(crate) fn fatal(error: &anyhow::Error) {
    eprintln!("podtrail: {}", crate::terminal::plain(&format!("{error:#}")));
}
