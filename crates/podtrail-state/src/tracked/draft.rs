//! What a write made of a pod or workload, read from a body that has the whole object.

use std::sync::Arc;

use compact_str::CompactString;
use podtrail_audit::{Body, SECOND, Verb};
use podtrail_kube::FieldError;
use podtrail_kube::admission::{Mutation, Operation, Webhooks};

use crate::body::{ObjectBody, spec_text};
use crate::environment::Environment;
use crate::forecast::{Creation, Forecast, LIMIT_RANGER, Submission, webhook_calls};
use crate::json;
use crate::kind::Kind;
use crate::metadata::{Metadata, ObjectMeta};
use crate::object::{Completeness, Content, Doubt, Place, Template, Tracked};
use crate::object_spec::ObjectSpec;
use crate::observation::{Evidence, Uncertainty};
use crate::patching::Patch;
use crate::redaction::Removed;
use crate::request::Request;

/// The object after a write, before it is compared with the one in state.
pub(super) struct Draft {
    pub(super) name: CompactString,
    pub(super) content: Content,
    pub(super) evidence: Evidence,
    /// Whether the write made the object.
    pub(super) creates: bool,
    /// Whether the write is known to have changed the template, in a way that comparing would not show.
    pub(super) changes_template: bool,
    /// What is known of the credentials that were in it.
    pub(super) removed: Removed,
    /// What admission made of a pod, if this write passed it through.
    pub(super) forecast: Option<Arc<Forecast>>,
    /// What webhooks changed in a workload.
    pub(super) mutations: Vec<Mutation>,
    pub(super) uncertainty: Option<Uncertainty>,
}

impl Draft {
    /// A write that leaves `content`, and of which no body was seen.
    pub(super) fn unseen(request: &Request<'_>, content: Content) -> Self {
        Self {
            name: request.name().into(),
            content,
            evidence: Evidence::Metadata,
            creates: request.creates(),
            changes_template: false,
            removed: Removed::Before,
            forecast: None,
            mutations: Vec::new(),
            uncertainty: None,
        }
    }

    /// Takes what a body's metadata says.
    pub(super) fn take_metadata(&mut self, ObjectMeta { header, shared, digests }: &ObjectMeta) {
        for (known, told) in [(&mut self.name, &header.name), (&mut self.content.uid, &header.uid)] {
            if !told.is_empty() {
                known.clone_from(told);
            }
        }
        (self.content.metadata, self.content.annotation_digests) = (shared.clone(), digests.clone());
        self.content.generation = header.generation.or(self.content.generation);
        self.content.created = self.content.created.or_else(|| header.created());
        self.content.due |= header.is_due();
    }

    /// Who counts as the author of a new object, unless its owner has one. Without a body there is no telling whether
    /// it has an owner, and what a controller creates nearly always does.
    pub(super) fn author<'a>(&self, request: &Request<'a>) -> &'a str {
        if self.evidence == Evidence::Metadata && request.is_by_system() { "" } else { &request.event.user }
    }

    pub(super) fn doubt(&mut self, request: &Request<'_>, uncertainty: Uncertainty) {
        if let Some(template) = &mut self.content.template {
            template.doubt = Some(Doubt::Unseen(request.event.user.as_str().into()));
        }
        self.uncertainty = Some(uncertainty);
    }

    pub(super) fn asked_pod_level(&self) -> bool {
        self.content.template.as_ref().is_some_and(|template| template.asked_pod_level)
    }

    pub(super) fn set_asked_pod_level(&mut self, asked: bool) {
        self.content.template.iter_mut().for_each(|template| template.asked_pod_level = asked);
    }
}

/// Drafts what one request made of the object at one place.
#[derive(Clone, Copy)]
pub(super) struct Drafter<'a> {
    pub(super) env: &'a Environment,
    pub(super) request: &'a Request<'a>,
    pub(super) place: Place<'a>,
    /// The object in state, unless the request makes a new one.
    pub(super) known: Option<&'a Tracked>,
}

impl Drafter<'_> {
    pub(super) fn body(&self, body: &Body) -> Result<Arc<ObjectBody>, FieldError> {
        body.parsed(|body| ObjectBody::read(body, self.place.kind, &self.env.settings.redaction))
    }

    /// The object as the server stored it.
    pub(super) fn stored(&self, body: &ObjectBody) -> Draft {
        let mut draft = self.read(body);
        (draft.content.resource_version, draft.content.completeness) =
            (body.meta.header.resource_version(), Completeness::Stored);
        draft.evidence = self.request.response_evidence();
        draft
    }

    /// The object in a body, taken at its word.
    pub(super) fn read(&self, body: &ObjectBody) -> Draft {
        let (request, kind) = (self.request, self.place.kind);
        let mut draft = Draft::unseen(request, Content { completeness: Completeness::Requested, ..Content::default() });
        draft.take_metadata(&body.meta);
        let Some(ObjectSpec { template, removed, node, replicas, rest, .. }) = body.spec.clone() else { return draft };
        let content = &mut draft.content;
        let qos = body.status.qos_class.filter(|_| !request.creates() || request.response().is_some());
        content.template = Some(Template { qos, ..template });
        (content.replicas, content.rest) = (replicas.or(kind.has_replicas().then_some(1)), rest);
        content.node = Some(node).filter(|node| !node.is_empty());
        content.final_phase = body.status.final_phase().filter(|_| !request.creates());
        (draft.evidence, draft.removed) = (Evidence::Reconstructed, removed);
        draft
    }

    /// Learns from the request what the response alone does not tell: who and what changed it.
    pub(super) fn compare_with_request(&self, draft: &mut Draft, meta: &ObjectMeta) -> Result<(), FieldError> {
        let (request, event, kind, known) = (self.request, self.request.event, self.place.kind, self.known);
        let (Some(text), Some(template)) = (&event.request, &mut draft.content.template) else { return Ok(()) };
        let may_drop = self.env.version().is_none_or(|version| !version.at_least(1, 34) && version.at_least(1, 32));
        if event.verb == Verb::Patch {
            let is_unknown = known.is_none_or(|known| known.content.completeness == Completeness::Partial);
            let may_apply = request.parameter("fieldManager").is_some();
            let Some(patch) = (is_unknown || may_apply || may_drop).then(|| Patch::read(request)).flatten() else {
                return Ok(());
            };
            // Some providers log no status code that would tell that an apply created the object.
            draft.creates |= known.is_none()
                && event.query.is_empty()
                && meta.header.created().is_some_and(|time| time + SECOND > event.received)
                && text.contains("\"apiVersion\"");
            draft.changes_template = is_unknown && patch.touches(kind.pod());
            template.asked_pod_level = patch.sets(&format!("{}/resources", kind.spec()));
            // Keep track of field managers, in case a later response is missing.
            if let Patch::Apply { manager, configuration } = &patch {
                draft.content.managers = known.map(|known| known.content.managers.clone()).unwrap_or_default();
                self.env.patcher(Some(kind)).remember(&mut draft.content.managers, manager, configuration);
            }
        } else if kind == Kind::Pod && request.creates() {
            let admission = self.env.admission(self.place.namespace);
            let (operation, note) = (
                self.operation(true, Some(&meta.shared)),
                meta.shared.annotations.get(LIMIT_RANGER).unwrap_or_default(),
            );
            let forecast = match spec_text(text.members()?, kind) {
                Some(requested) => admission.compare(&template.spec, Creation { event, requested, operation, note })?,
                None => Forecast::stored(&template.spec, self.env.rules()),
            };
            (template.supplied, template.asked_pod_level) = (forecast.supplied.clone(), forecast.asked_pod_level);
            draft.forecast = Some(forecast);
        } else if kind != Kind::Pod {
            let webhooks = Webhooks::read(request.annotations());
            if webhooks.changed_anything() {
                webhooks.apply(&mut json::tree(text)?, kind.spec(), &mut draft.mutations);
            }
            if may_drop && let Some(asked) = &self.body(text)?.spec {
                template.asked_pod_level = asked.outline.sizing.has_pod_level();
            }
        }
        Ok(())
    }

    /// Which plug-ins see a pod. `created` is the metadata in a body that creates it.
    fn operation(&self, creates: bool, created: Option<&Metadata>) -> Operation {
        match &*self.request.event.object.subresource {
            _ if created.is_some_and(|it| it.annotations.get("kubernetes.io/config.mirror").is_some()) => {
                Operation::Mirror
            }
            _ if creates => Operation::Create,
            "resize" => Operation::Resize,
            _ => Operation::Update,
        }
    }

    /// Passes a pod through admission. `created` is the metadata in a request that creates it.
    pub(super) fn admit(&self, draft: &mut Draft, created: Option<&Metadata>) -> Result<(), FieldError> {
        let (request, operation) = (self.request, self.operation(draft.creates, created));
        let (calls, token) = webhook_calls(request.event);
        let Some(template) = &mut draft.content.template else { return Ok(()) };
        if !token.is_empty() {
            template.token = token.into();
        }
        // Metadata differs from pod to pod, so it goes in only if it may change and no response tells how.
        let relabels = request.response().is_none() && calls.iter().any(|(_, text)| text.contains("/metadata"));
        let forecast = self.env.admission(self.place.namespace).predict(Submission {
            spec: &template.spec,
            operation,
            calls: &calls,
            metadata: Some(&draft.content.metadata).filter(|_| relabels),
            accepted: request.is_accepted(),
            settled: !template.guessed,
        })?;
        template.asked_pod_level = draft.creates && forecast.asked_pod_level;
        (template.spec, template.guessed) = (forecast.spec.clone(), !forecast.is_settled());
        if draft.creates {
            (template.supplied, template.qos) = (forecast.supplied.clone(), Some(forecast.qos));
        }
        if let Some(metadata) = &forecast.metadata {
            draft.content.metadata = metadata.clone();
        }
        if !forecast.exact {
            draft.doubt(request, Uncertainty::Patch);
        }
        draft.forecast = Some(forecast);
        Ok(())
    }
}
