//! The work on an event that needs no state, so that any thread can do it ahead of time.

use podtrail_audit::{Event, Verb};

use crate::body::Body;
use crate::kind::{Kind, Resource};

/// For [`podtrail_audit::Options::prepare`]: parses, redacts and interns the specs that [`crate::Cluster`] will read.
/// No row depends on whether it ran.
pub fn preparer(keep_env_values: bool) -> fn(&Event) {
    if keep_env_values { |event| prepare(event, true) } else { |event| prepare(event, false) }
}

fn prepare(event: &Event, keep_env_values: bool) {
    let object = &event.object;
    let writes_spec = matches!(event.verb, Verb::Create | Verb::Update | Verb::Patch) && object.subresource.is_empty();
    if writes_spec
        && !matches!(event.code, 404 | 409)
        && let Some(Resource::Tracked(kind)) = Resource::of(&object.api_group, &object.resource)
    {
        let response = event.response.as_deref().filter(|_| event.code < 300);
        let is_read =
            event.verb != Verb::Patch && (response.is_none() || (kind, event.verb) == (Kind::Pod, Verb::Create));
        for text in response.into_iter().chain(event.request.as_deref().filter(|_| is_read)) {
            Body::prepare(text, kind, keep_env_values);
        }
    }
}
