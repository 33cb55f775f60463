//! EKS: each event is the message of a CloudWatch log event, in a group that other components share.

use crate::Record;
use crate::json::{Json, Object};
use crate::unwrap::{Outcome, Unwrapper};

pub(crate) const AUDIT_STREAM: &str = "kube-apiserver-audit";
const OTHER_STREAMS: &[&str] =
    &["kube-apiserver-", "authenticator-", "kube-controller-manager-", "kube-scheduler-", "cloud-controller-manager-"];

/// Whether `stream` names a control-plane component's own log.
pub(crate) fn is_other_stream(stream: &str) -> bool {
    !stream.starts_with(AUDIT_STREAM) && OTHER_STREAMS.iter().any(|prefix| stream.starts_with(prefix))
}

fn name_cluster(unwrapper: &mut Unwrapper<'_>, account: &str, group: &str) {
    if let Some(name) = group.strip_prefix("/aws/eks/").and_then(|rest| rest.strip_suffix("/cluster")) {
        unwrapper.name_cluster(&[account, name]);
    }
}

fn message(unwrapper: &mut Unwrapper<'_>, stream: &str, message: Option<Json<'_>>) -> Outcome {
    match message {
        _ if is_other_stream(stream) => unwrapper.emit(Record::Foreign),
        Some(message) => unwrapper.value(message),
        None => return Err("the CloudWatch record has no message (a Logs Insights query must select @message)".into()),
    }
    Ok(())
}

/// What a subscription filter sends to Firehose, Kinesis or Lambda.
pub(super) fn subscription(unwrapper: &mut Unwrapper<'_>, record: &Object<'_>, events: Json<'_>) -> Outcome {
    name_cluster(unwrapper, &record.word("owner"), &record.word("logGroup"));
    if record.word("messageType") != "CONTROL_MESSAGE" && !is_other_stream(&record.word("logStream")) {
        return unwrapper.list(events);
    }
    events.items().iter().flatten().for_each(|_| unwrapper.emit(Record::Foreign));
    Ok(())
}

/// An event of `aws logs filter-log-events`.
pub(super) fn log_event(unwrapper: &mut Unwrapper<'_>, record: &Object<'_>, stream: Json<'_>) -> Outcome {
    message(unwrapper, &stream.text().unwrap_or_default(), record.get("message"))
}

fn insights<'a>(unwrapper: &mut Unwrapper<'_>, field: impl Fn(&str) -> Option<Json<'a>>) -> Outcome {
    let word = |name| field(name).and_then(Json::text).unwrap_or_default();
    if let Some((account, group)) = word("@log").split_once(':') {
        name_cluster(unwrapper, account, group);
    }
    message(unwrapper, &word("@logStream"), field("@message"))
}

/// A row of Logs Insights as one object.
pub(super) fn insights_row(unwrapper: &mut Unwrapper<'_>, record: &Object<'_>, _: Json<'_>) -> Outcome {
    insights(unwrapper, |name| record.get(name))
}

/// A row of `aws logs get-query-results`, which is a list of fields and their values. `None` if `list` is not one.
pub(super) fn insights_result(unwrapper: &mut Unwrapper<'_>, list: Json<'_>) -> Option<Outcome> {
    let cell = |item| Json::object(item).and_then(|cell| Some((cell.text("field")?, cell.get("value"))));
    let cells = list.items()?.into_iter().map(cell).collect::<Option<Vec<_>>>().filter(|cells| !cells.is_empty())?;
    Some(insights(unwrapper, |name| cells.iter().find(|(field, _)| field == name)?.1))
}
