//! What a write made of a supporting object, from its response, its request, or a patch on what was known.

use compact_str::CompactString;
use podtrail_audit::{Micros, Verb};
use podtrail_kube::admission::Webhooks;
use podtrail_kube::{Misfit, defaults};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Supporting;
use crate::body::{self, Top};
use crate::kind::kind_of;
use crate::patching::{Managers, Patch};
use crate::{Cluster, Evidence, Metadata, Request};

/// A supporting object in state.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Kept<T> {
    pub(crate) uid: CompactString,
    pub(crate) metadata: Metadata,
    pub(crate) value: T,
    /// False if only patches of it were seen, or a write to it was missed.
    pub(crate) whole: bool,
    pub(crate) written: Micros,
    pub(crate) reported: Vec<u64>,
    managers: Managers,
}

/// The object after a write.
pub(crate) struct Written<T> {
    pub(crate) name: CompactString,
    pub(crate) kept: Kept<T>,
    pub(crate) evidence: Evidence,
    /// Its `deletionTimestamp`.
    pub(crate) deleted: Option<Micros>,
    /// Whether state already has a later write.
    pub(crate) late: bool,
}

impl<T> Written<T> {
    /// Whether a body showed anything of it.
    pub(crate) fn is_seen(&self) -> bool {
        self.evidence != Evidence::Metadata
    }
}

impl Cluster {
    /// None if the request was refused and there is nothing to judge.
    pub(crate) fn written<T: Supporting>(
        &self,
        request: &Request<'_>,
        known: Option<&Kept<T>>,
    ) -> Result<Option<Written<T>>, Misfit> {
        let event = request.event;
        // A lost race for a resource version says nothing about the object.
        if event.code == 409 && event.verb != Verb::Create {
            return Ok(None);
        }
        let mut written = Written {
            name: request.name().into(),
            kept: known.filter(|_| !request.creates()).cloned().unwrap_or_default(),
            evidence: Evidence::Metadata,
            deleted: None,
            late: known.is_some_and(|known| event.time < known.written),
        };
        written.kept.written = self.time_of(request);
        if let Some(text) = request.response()
            && self.take_body(&mut written, request, text).map_err(|misfit| misfit.within("responseObject"))?
        {
            written.evidence = if request.from_snapshot { Evidence::Snapshot } else { Evidence::Stored };
            written.kept.whole = true;
        } else if event.verb != Verb::Delete {
            self.rebuild_supporting(&mut written, request)?;
        }
        Ok((request.is_accepted() || written.is_seen()).then_some(written))
    }

    fn rebuild_supporting<T: Supporting>(&self, written: &mut Written<T>, request: &Request<'_>) -> Result<(), Misfit> {
        let event = request.event;
        let (mut document, mut whole) = (json!(written.kept.value), written.kept.whole || request.creates());
        document["metadata"] = json!(written.kept.metadata);
        match (&event.request, event.verb) {
            (Some(text), Verb::Create | Verb::Update) => (document, whole) = (body::tree(text)?, true),
            (Some(_), Verb::Patch) => {
                let Some(patch) = Patch::read(request) else {
                    written.kept.whole = false;
                    return Ok(());
                };
                whole &= self.patch(&mut document, &patch, None, &mut written.kept.managers, false).is_ok();
                whole |= T::is_set_whole_by(&patch);
            }
            _ => {
                written.kept.whole &= event.object.subresource == "status";
                return Ok(());
            }
        }
        whole &= !document.is_object()
            || Webhooks::read(request.annotations()).apply(&mut document, "/spec", &mut Vec::new());
        defaults::drop_nulls(&mut document);
        match self.take_body(written, request, &document.to_string()) {
            Ok(true) => (written.evidence, written.kept.whole) = (Evidence::Reconstructed, whole),
            Err(misfit) if event.verb != Verb::Patch => return Err(misfit.within("requestObject")),
            _ => written.kept.whole = false,
        }
        Ok(())
    }

    /// Returns whether the text is the object, and not a Status or some other view of it.
    fn take_body<T: Supporting>(
        &self,
        written: &mut Written<T>,
        request: &Request<'_>,
        text: &str,
    ) -> Result<bool, Misfit> {
        let (top, object): (Top, _) = (Top::read(text)?, &request.event.object);
        if !top.kind.is_empty() && Some(&*top.kind) != kind_of(&object.api_group, &object.resource) {
            return Ok(false);
        }
        written.kept.value = body::read(text)?;
        written.kept.value.tidy(&self.settings.watched);
        written.kept.metadata = top.metadata.metadata(&self.settings.watched);
        written.deleted = top.metadata.deleted();
        for (known, told) in [(&mut written.name, top.metadata.name), (&mut written.kept.uid, top.metadata.uid)] {
            if !told.is_empty() {
                *known = told;
            }
        }
        Ok(true)
    }
}
