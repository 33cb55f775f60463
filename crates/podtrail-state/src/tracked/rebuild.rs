//! What a write made of a pod or workload, where the log has no response: from the request, and what state knows.

use std::sync::Arc;

use podtrail_audit::Verb;
use podtrail_kube::admission::Webhooks;
use podtrail_kube::defaults::{self, CONTAINER_LISTS};
use podtrail_kube::{Misfit, patch};
use serde_json::{Value, json};

use super::draft::Draft;
use super::{Content, Doubt, Place, Tracked};
use crate::body::{self, Body};
use crate::kind::Kind;
use crate::metadata::Header;
use crate::patching::{Patch, place as put};
use crate::spec::{Env, Spec, SpecText};
use crate::{Cluster, Evidence, Gap, Request};

impl Cluster {
    pub(super) fn rebuild(&self, request: &Request<'_>, place: Place<'_>) -> Result<Draft, Misfit> {
        let event = request.event;
        let known = self.tracked(place).filter(|_| !request.creates());
        let rebuilt = match (&event.request, event.verb) {
            (Some(_), Verb::Patch) => Patch::read(request).map(|patch| self.patched(request, place, known, &patch)),
            (Some(text), _) => self.replaced(request, place, text).map_err(|misfit| misfit.within("requestObject"))?,
            (None, _) => None,
        };
        Ok(rebuilt.unwrap_or_else(|| {
            let mut draft = Draft::unseen(request, known.map(|known| known.content.clone()).unwrap_or_default());
            draft.doubt(
                request,
                match event.request {
                    _ if event.truncated => Gap::Truncated,
                    Some(_) => Gap::Patch,
                    None => Gap::NoBody,
                },
            );
            draft
        }))
    }

    /// A create or update. The server logs its body decoded, and so with API defaults.
    fn replaced(&self, request: &Request<'_>, place: Place<'_>, text: &str) -> Result<Option<Draft>, Misfit> {
        let body = self.body(text, place.kind)?;
        if !body.has_spec() {
            return Ok(None);
        }
        let mut draft = self.read(request, place.kind, &body)?;
        if place.kind == Kind::Pod {
            if self.admit(&mut draft, request, place, Some(&body.header).filter(|_| request.creates())).is_err() {
                draft.doubt(request, Gap::Patch);
            }
        } else if self.server.pod_level_gate == Some(false) || Webhooks::read(request.annotations()).changed_anything()
        {
            match self.settle(request, place, body::tree(text)?, request.creates()) {
                Some(settled) => draft = settled,
                None => draft.doubt(request, Gap::Patch),
            }
        }
        if request.creates() {
            // The server gives a new object its own UID, whatever the client sent.
            (draft.content.uid, draft.content.due) = Default::default();
        }
        Ok(Some(draft))
    }

    /// Takes a whole object through defaulting and admission. None if it does not fit its kind.
    fn settle(&self, request: &Request<'_>, place: Place<'_>, mut document: Value, creates: bool) -> Option<Draft> {
        let (kind, mut mutations) = (place.kind, Vec::new());
        let exact = kind == Kind::Pod
            || Webhooks::read(request.annotations()).apply(&mut document, kind.spec(), &mut mutations);
        let spec = document.pointer_mut(kind.spec())?;
        let asked_pod_level = spec["resources"].as_object().is_some_and(|sides| !sides.is_empty());
        defaults::template(spec, self.rules());
        if self.server.pod_level_gate == Some(false) {
            defaults::remove(spec, "resources");
        }
        let text = document.to_string();
        let mut draft = self.read(request, kind, &Body::read(&text, kind).ok()?).ok()?;
        (draft.creates, draft.mutations) = (creates, mutations);
        if kind == Kind::Pod {
            self.admit(&mut draft, request, place, None).ok()?;
        }
        draft.asked_pod_level = asked_pod_level;
        if !exact {
            draft.doubt(request, Gap::Patch);
        }
        Some(draft)
    }

    fn patched(&self, request: &Request<'_>, place: Place<'_>, known: Option<&Tracked>, patch: &Patch) -> Draft {
        let kind = place.kind;
        let mut kept = Draft::unseen(request, known.map(|known| known.content.clone()).unwrap_or_default());
        let fresh = known.is_some_and(|known| !known.adopted);
        let unhooked = !Webhooks::read(request.annotations()).changed_anything();
        // Most patches scale, label or finalize, and the spec need not be unpacked for them.
        let outside = unhooked && patch.avoids(if kind == Kind::Pod { kind.spec() } else { kind.template() });
        let before =
            if outside { json!({"metadata": kept.content.metadata}) } else { document(kind, &kept.content, None) };
        let (mut after, mut managers) = (before.clone(), kept.content.managers.clone());
        let fitted = self.patch(&mut after, patch, Some(kind), &mut managers, fresh).is_ok();
        let mut rival =
            second_reading(kind, &before, patch).filter(|rival| spec_of(kind, rival) != spec_of(kind, &after));
        if !patch::is_plausible(spec_of(kind, &after)) {
            after = rival.take().unwrap_or(after);
        }
        let unchanged =
            outside || (fitted && unhooked && kind == Kind::Pod && spec_of(kind, &after) == spec_of(kind, &before));
        // An apply can stand for an unknown object, although other managers may have added to it.
        let is_whole = kept.content.form.is_some()
            || (matches!(patch, Patch::Apply { .. }) && patch::is_plausible(spec_of(kind, &after)));
        let creates = request.creates() || (known.is_none() && !request.is_accepted());
        let same_env = env_names(spec_of(kind, &before)) == env_names(spec_of(kind, &after));
        let header = Misfit::read_tree::<Header>(&after["metadata"]);

        let settled = (fitted && is_whole && !unchanged).then(|| self.settle(request, place, after, creates));
        let Some(mut draft) = settled.flatten() else {
            // Keep the last known spec, and take what the patch did to the metadata.
            if let Ok(header) = header {
                kept.take_header(&header, &self.settings.watched);
                kept.evidence = Evidence::Reconstructed;
            }
            kept.content.managers = managers;
            if !unchanged {
                kept.changes_spec = request.is_accepted();
                kept.doubt(request, if is_whole { Gap::Patch } else { Gap::Unknown });
            }
            return kept;
        };
        draft.asked_pod_level &= patch.sets(&format!("{}/resources", kind.spec()));
        let rival = rival.and_then(|rival| self.settle(request, place, rival, creates)?.content.form);
        self.carry_over(&mut draft, request, place, (&kept.content, patch), same_env);
        if let (Some(form), Some(rival)) = (&mut draft.content.form, rival) {
            let unseen = Doubt::Unseen(request.event.user.as_str().into());
            form.doubt = Some(if form.doubt.is_some() { unseen } else { Doubt::Rival(rival.spec) });
            draft.gap = Some(Gap::Patch);
        }
        // What an unknown manager applied before the log began may have been removed by now.
        if !creates && matches!(patch, Patch::Apply { manager, .. } if !fresh && !kept.content.managers.has(manager)) {
            draft.doubt(request, Gap::Patch);
        }
        draft.content.managers = managers;
        draft
    }

    /// Gives a patched object what the patch could not have told or changed.
    fn carry_over(
        &self,
        draft: &mut Draft,
        request: &Request<'_>,
        place: Place<'_>,
        (old, patch): (&Content, &Patch),
        same_env: bool,
    ) {
        let (Some(form), Some(old_form)) = (&mut draft.content.form, &old.form) else { return };
        draft.content.due |= old.due;
        draft.changes_spec = draft.env == Env::Mixed && place.kind != Kind::Pod;
        if draft.env == Env::Redacted && same_env {
            form.env = old_form.env;
        }
        form.guessed |= old_form.guessed;
        let inherited = match &old_form.doubt {
            // The other reading goes through this patch too, and is dropped if the server's answer rules it out.
            Some(Doubt::Rival(rival)) => self
                .repatched(request, place, old, rival, patch)
                .filter(|spec| spec.id != form.spec.id)
                .map(Doubt::Rival),
            unseen => unseen.clone(),
        };
        form.doubt = form.doubt.take().or(inherited);
        if form.guessed {
            draft.forecast = None;
        }
    }

    fn repatched(
        &self,
        request: &Request<'_>,
        place: Place<'_>,
        content: &Content,
        spec: &Spec,
        patch: &Patch,
    ) -> Option<Arc<Spec>> {
        let mut document = document(place.kind, content, Some(spec));
        self.patch(&mut document, patch, Some(place.kind), &mut content.managers.clone(), false).ok()?;
        patch::is_plausible(spec_of(place.kind, &document)).then_some(())?;
        Some(self.settle(request, place, document, false)?.content.form?.spec)
    }
}

/// As much of the object as state has, optionally with another spec.
fn document(kind: Kind, content: &Content, other: Option<&Spec>) -> Value {
    let mut document = json!({"metadata": content.metadata});
    let Some(form) = &content.form else { return document };
    if kind != Kind::Pod {
        put(
            &mut document,
            kind.template(),
            json!({"metadata": {"labels": form.labels, "annotations": form.annotations}}),
        );
    }
    let node = content.node.as_deref().unwrap_or_default();
    let text = SpecText { spec: other.unwrap_or(&form.spec), token: &form.token, node }.to_string();
    put(&mut document, kind.spec(), serde_json::from_str(&text).unwrap_or_default());
    document
}

fn spec_of(kind: Kind, document: &Value) -> &Value {
    document.pointer(kind.spec()).unwrap_or(&Value::Null)
}

/// The object if an ambiguous patch was a JSON merge patch, and a server could have accepted that. On a pod it could
/// not, since replacing a list changes fields that are immutable.
fn second_reading(kind: Kind, before: &Value, patch: &Patch) -> Option<Value> {
    let (Patch::Ambiguous(body), false) = (patch, kind == Kind::Pod) else { return None };
    let mut merged = before.clone();
    patch::merge(&mut merged, body);
    patch::is_plausible(spec_of(kind, &merged)).then_some(merged)
}

/// The variables that have a literal value, in order.
fn env_names(spec: &Value) -> Vec<&Value> {
    let containers = CONTAINER_LISTS.iter().filter_map(|list| spec[list].as_array()).flatten();
    let variables = containers.filter_map(|container| container["env"].as_array()).flatten();
    variables.filter(|variable| variable.get("value").is_some()).map(|variable| &variable["name"]).collect()
}
