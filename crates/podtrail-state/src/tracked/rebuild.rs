//! What a write made of a pod or workload, where the log has no response: from the request, and what state knows.

use std::sync::Arc;

use podtrail_audit::{Body, Verb};
use podtrail_kube::admission::Webhooks;
use podtrail_kube::defaults::{self, CONTAINER_LISTS};
use podtrail_kube::{FieldError, Tree, patch, update};

use super::draft::{Draft, Drafter};
use crate::body::ObjectBody;
use crate::json;
use crate::kind::Kind;
use crate::manifest::Manifest;
use crate::metadata::ObjectMeta;
use crate::object::{Completeness, Content, Doubt, Template};
use crate::object_spec::replicas_and_rest;
use crate::observation::{Evidence, Uncertainty};
use crate::patching::Patch;
use crate::redaction::Removed;
use crate::spec::Spec;

impl Drafter<'_> {
    /// The object after a create, update or patch.
    pub(super) fn draft(&self) -> Result<Draft, FieldError> {
        let response = self.request.response().map(|text| self.body(text));
        let response = response.transpose().map_err(|error| error.within("responseObject"))?;
        if let Some(body) = response.as_ref().filter(|body| body.spec.is_some()) {
            let mut draft = self.stored(body);
            self.compare_with_request(&mut draft, &body.meta).map_err(|error| error.within("requestObject"))?;
            return Ok(draft);
        }
        let mut draft = self.rebuild()?;
        if draft.evidence != Evidence::Metadata && self.env.may_mutate(self.request) {
            draft.doubt(self.request, Uncertainty::MutatingPolicy);
        }
        if let Some(body) = response.filter(|body| body.has_metadata) {
            draft.take_metadata(&body.meta);
        }
        draft.content.resource_version = self.request.position.version;
        Ok(draft)
    }

    /// The object in state, as a start for a write that does not show all of it.
    pub(super) fn unchanged(&self) -> Draft {
        let mut content = self.known.map(|known| known.content.clone()).unwrap_or_default();
        if self.known.is_some_and(|known| self.env.has_gap_after(known.written))
            && let Some(template) = &mut content.template
        {
            template.doubt = Some(Doubt::Unseen("".into()));
        }
        Draft::unseen(self.request, content)
    }

    fn rebuild(&self) -> Result<Draft, FieldError> {
        let event = self.request.event;
        let rebuilt = match (&event.request, event.verb) {
            (Some(_), Verb::Patch) => Patch::read(self.request).map(|patch| self.patched(&patch)),
            (Some(text), _) => self.replaced(text).map_err(|error| error.within("requestObject"))?,
            (None, _) => None,
        };
        Ok(rebuilt.unwrap_or_else(|| {
            let uncertainty = match event.request {
                _ if event.truncated => Uncertainty::Truncated,
                Some(_) => Uncertainty::Patch,
                None => Uncertainty::NoBody,
            };
            let mut draft = self.unchanged();
            draft.doubt(self.request, uncertainty);
            draft
        }))
    }

    /// A create or update. The server logs its body decoded, and so with API defaults.
    fn replaced(&self, text: &Body) -> Result<Option<Draft>, FieldError> {
        let (request, body) = (self.request, self.body(text)?);
        let Some(sent) = &body.spec else { return Ok(None) };
        let known =
            self.known.and_then(|known| known.content.template.as_ref()).filter(|_| self.place.kind == Kind::Pod);
        let drops_field = |known: &Template| sent.outline.sizing.pod.is_none() && known.spec.has_pod_level_resources();
        // The server takes only a part of these bodies, so they change the known pod as a patch would.
        if known.is_some_and(|known| !request.event.object.subresource.is_empty() || drops_field(known)) {
            let pod = json::tree(text)?;
            let add = |key| {
                Tree::object([("op", "add".into()), ("path", format!("/{key}").into()), ("value", pod[key].clone())])
            };
            return Ok(Some(self.patched(&Patch::Json(vec![add("metadata"), add("spec")]))));
        }
        let mut draft = self.read(&body);
        let drops_pod_level = self.env.server.pod_level_gate.get() == Some(false);
        if self.place.kind == Kind::Pod {
            if self.admit(&mut draft, Some(&body.meta.shared).filter(|_| request.creates())).is_err() {
                draft.doubt(request, Uncertainty::Patch);
            }
        } else if drops_pod_level || Webhooks::read(request.annotations()).changed_anything() {
            match self.settle(json::tree(text)?, request.creates()) {
                Some(settled) => draft = settled,
                None => draft.doubt(request, Uncertainty::Patch),
            }
        }
        if request.creates() {
            // The server sets these on a new object, whatever the client sent.
            let content = &mut draft.content;
            (content.uid, content.due, content.created, content.generation) = Default::default();
        }
        Ok(Some(draft))
    }

    /// Takes a whole object through defaulting and admission. None if it does not fit its kind.
    fn settle<'a>(&'a self, mut document: Tree<'a>, creates: bool) -> Option<Draft> {
        let (request, kind, mut mutations) = (self.request, self.place.kind, Vec::new());
        let exact = kind == Kind::Pod
            || Webhooks::read(request.annotations()).apply(&mut document, kind.spec(), &mut mutations);
        let spec = document.pointer_mut(kind.spec())?;
        let asked_pod_level = spec["resources"].fields().next().is_some();
        defaults::pod_template(spec, self.env.rules());
        if self.env.server.pod_level_gate.get() == Some(false) {
            spec.remove("resources");
        }
        let mut draft = self.read(&ObjectBody::of(document, kind, &self.env.settings.redaction).ok()?);
        (draft.creates, draft.mutations) = (creates, mutations);
        if kind == Kind::Pod {
            self.admit(&mut draft, None).ok()?;
        }
        draft.set_asked_pod_level(asked_pod_level);
        if !exact {
            draft.doubt(request, Uncertainty::Patch);
        }
        Some(draft)
    }

    fn patched(&self, patch: &Patch<'_>) -> Draft {
        let (request, kind, mut kept) = (self.request, self.place.kind, self.unchanged());
        let fresh = self.known.is_some_and(|known| !known.adopted);
        let unhooked = !Webhooks::read(request.annotations()).changed_anything();
        // Most patches scale, label or finalize, and the PodSpec need not be unpacked for them.
        let outside = unhooked && patch.avoids(kind.pod());
        let manifest = Manifest::of_tracked(self.place, &kept.content);
        let text = if outside { manifest.with_spec(None) } else { manifest.text() };
        let before = text.tree();
        let (mut after, mut managers) = (before.clone(), kept.content.managers.clone());
        let fitted = self.env.patcher(Some(kind)).apply(&mut after, patch, &mut managers, fresh).is_ok();
        if kind == Kind::Pod {
            update::drop_ignored(&mut after, &before, &request.event.object.subresource, self.env.rules());
        }
        let mut as_merge_patch = second_reading(kind, &before, patch)
            .filter(|as_merge_patch| spec_of(kind, as_merge_patch) != spec_of(kind, &after));
        if !patch::is_plausible(spec_of(kind, &after)) {
            after = as_merge_patch.take().unwrap_or(after);
        }
        let unchanged =
            outside || (fitted && unhooked && kind == Kind::Pod && spec_of(kind, &after) == spec_of(kind, &before));
        // An apply can stand for an unknown object, although other managers may have added to it.
        let is_whole = kept.content.template.is_some()
            || (matches!(patch, Patch::Apply { .. }) && patch::is_plausible(spec_of(kind, &after)));
        let creates = request.creates() || (self.known.is_none() && !request.is_accepted());
        let same_env = env_names(spec_of(kind, &before)) == env_names(spec_of(kind, &after));
        after.drop_nulls();
        let meta = ObjectMeta::of(&after["metadata"], &self.env.settings.redaction);
        if outside && kind != Kind::Pod && kept.content.template.is_some() && !patch.avoids("/spec") {
            let redaction = &self.env.settings.redaction;
            if let Some(Ok(parts)) = after.get_mut("spec").map(|spec| replicas_and_rest(spec, redaction)) {
                let content = &mut kept.content;
                (content.replicas, content.rest) = parts;
                content.completeness = content.completeness.min(Completeness::Requested);
            }
        }

        let settled = (fitted && is_whole && !unchanged).then(|| self.settle(after, creates));
        let Some(mut draft) = settled.flatten() else {
            // Keep the last known spec, and take what the patch did to the metadata.
            if let Ok(meta) = meta {
                kept.take_metadata(&meta);
                kept.evidence = Evidence::Reconstructed;
            }
            kept.content.managers = managers;
            if !unchanged {
                kept.changes_template = request.is_accepted();
                kept.doubt(request, if is_whole { Uncertainty::Patch } else { Uncertainty::Unknown });
            }
            return kept;
        };
        draft.set_asked_pod_level(draft.asked_pod_level() && patch.sets(&format!("{}/resources", kind.spec())));
        let as_merge_patch =
            as_merge_patch.and_then(|as_merge_patch| self.settle(as_merge_patch, creates)?.content.template);
        self.carry_over(&mut draft, &kept.content, patch, same_env);
        if let (Some(template), Some(as_merge_patch)) = (&mut draft.content.template, as_merge_patch) {
            let unseen = Doubt::Unseen(request.event.user.as_str().into());
            template.doubt =
                Some(if template.doubt.is_some() { unseen } else { Doubt::AsMergePatch(as_merge_patch.spec) });
            draft.uncertainty = Some(Uncertainty::Patch);
        }
        // What an unknown manager applied before the log began may have been removed by now.
        if !creates && matches!(patch, Patch::Apply { manager, .. } if !fresh && !kept.content.managers.has(manager)) {
            draft.doubt(request, Uncertainty::Patch);
        }
        draft.content.managers = managers;
        draft
    }

    /// Gives a patched object what the patch could not have told or changed.
    fn carry_over(&self, draft: &mut Draft, old: &Content, patch: &Patch<'_>, same_env: bool) {
        let (Some(template), Some(old_template)) = (&mut draft.content.template, &old.template) else { return };
        draft.content.due |= old.due;
        if old.completeness == Completeness::Partial {
            draft.content.completeness = Completeness::Partial;
            draft.content.replicas.take_if(|_| old.replicas.is_none() && !patch.touches("/spec/replicas"));
        }
        draft.changes_template = draft.removed == Removed::Mixed && self.place.kind != Kind::Pod;
        if draft.removed == Removed::Before && same_env {
            template.digest = old_template.digest;
        }
        template.guessed |= old_template.guessed;
        let inherited = match &old_template.doubt {
            // The other reading goes through this patch too, and is dropped if the server's answer rules it out.
            Some(Doubt::AsMergePatch(as_merge_patch)) => self
                .repatched(old, as_merge_patch, patch)
                .filter(|spec| spec.id() != template.spec.id())
                .map(Doubt::AsMergePatch),
            unseen => unseen.clone(),
        };
        template.doubt = template.doubt.take().or(inherited);
        if template.guessed {
            draft.forecast = None;
        }
    }

    fn repatched(&self, content: &Content, spec: &Spec, patch: &Patch<'_>) -> Option<Arc<Spec>> {
        let kind = self.place.kind;
        let text = Manifest::of_tracked(self.place, content).with_spec(Some(spec));
        let mut document = text.tree();
        self.env.patcher(Some(kind)).apply(&mut document, patch, &mut content.managers.clone(), false).ok()?;
        patch::is_plausible(spec_of(kind, &document)).then_some(())?;
        Some(self.settle(document, false)?.content.template?.spec)
    }
}

fn spec_of<'t, 'a>(kind: Kind, document: &'t Tree<'a>) -> &'t Tree<'a> {
    document.pointer(kind.spec()).unwrap_or(&Tree::Null)
}

/// The object if an ambiguous patch was a JSON merge patch, and a server could have accepted that. On a pod it could
/// not, since replacing a list changes fields that are immutable.
fn second_reading<'a>(kind: Kind, before: &Tree<'a>, patch: &Patch<'a>) -> Option<Tree<'a>> {
    let (Patch::Ambiguous(body), false) = (patch, kind == Kind::Pod) else { return None };
    let mut merged = before.clone();
    patch::merge(&mut merged, body);
    patch::is_plausible(spec_of(kind, &merged)).then_some(merged)
}

/// The variables that have a literal value, in order.
fn env_names<'t, 'a>(spec: &'t Tree<'a>) -> Vec<&'t Tree<'a>> {
    let containers = CONTAINER_LISTS.iter().flat_map(|list| spec[list].items());
    let variables = containers.flat_map(|container| container["env"].items());
    variables.filter(|variable| variable.get("value").is_some()).map(|variable| &variable["name"]).collect()
}
