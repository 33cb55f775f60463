//! The digests of the images that a pod's containers have started from, which only its status shows.

use podtrail_audit::Needle;
use podtrail_kube::{FieldError, Labels};
use xxhash_rust::xxh3::xxh3_64;

use super::context::ObjectContext;
use super::report::Report;
use crate::json;
use crate::object::Place;
use crate::observation::Change;
use crate::request::Request;

const STATUS_LISTS: [&str; 3] = ["initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"];

/// Each `imageID` in the JSON of a status. Most status updates repeat them, and those need not be parsed.
fn image_ids(mut status: &str) -> impl Iterator<Item = &str> {
    static KEY: Needle = Needle::new(r#""imageID""#);
    let ids = std::iter::from_fn(move || {
        status = &status[KEY.find(status)? + KEY.text().len()..];
        status.split('"').nth(1)
    });
    ids.filter(|id| !id.is_empty())
}

/// Reports the digests that a status update or a snapshot shows of a pod for the first time.
pub(super) fn report_new_digests(
    cx: &mut ObjectContext<'_>,
    request: &Request<'_>,
    place: Place<'_>,
) -> Result<(), FieldError> {
    let Some(body) = request.response().or(request.event.request.as_ref()) else { return Ok(()) };
    let (Some(status), Some(pod)) = (body.members()?.status, cx.objects.get(place)) else { return Ok(()) };
    let is_new = |id: &&str| !pod.image_ids.contains(&xxh3_64(id.as_bytes()));
    let new = Vec::from_iter(image_ids(status).filter(is_new));
    let Some(template) = pod.content.template.as_ref().filter(|_| !new.is_empty()) else { return Ok(()) };
    if request.is_about(&pod.content.uid) == Some(false) || pod.superseded.as_ref().is_some_and(|later| !later.same_uid)
    {
        return Ok(());
    }
    let (status, outline) = (json::tree(status)?, template.spec.outline());
    let digests =
        Labels::from_iter(STATUS_LISTS.iter().flat_map(|list| status[list].items()).filter_map(|container| {
            let id = container["imageID"].as_str().filter(|id| new.contains(id))?;
            // A runtime puts the repository, or a scheme of its own, before the digest.
            Some((outline.image_of(container["name"].as_str()?)?, id.rsplit(['@', '/']).next()?))
        }));
    let Some(mut pod) = cx.objects.take(place) else { return Ok(()) };
    pod.image_ids.extend(new.iter().map(|id| xxh3_64(id.as_bytes())));
    if !digests.is_empty() {
        let started = Report::new(&request.cause, Change::Started, request.response_evidence());
        Report { image_digests: Some(&digests), ..started }.send(cx, place, &mut pod);
    }
    cx.objects.put(place, pod);
    Ok(())
}
