//! What a write made of a pod or workload, read from a body that has the whole object.

use std::sync::Arc;

use compact_str::CompactString;
use podtrail_audit::Verb;
use podtrail_kube::Misfit;
use podtrail_kube::admission::{Mutation, Operation, Webhooks};

use super::{Content, Doubt, Form, Place};
use crate::body::Body;
use crate::forecast::{LIMIT_RANGER, Submission};
use crate::kind::Kind;
use crate::metadata::Header;
use crate::patching::Patch;
use crate::spec::{Env, mask_token};
use crate::{Cluster, Evidence, Forecast, Gap, Request};

/// The object after a write, before it is compared with the one in state.
pub(super) struct Draft {
    pub(super) name: CompactString,
    pub(super) content: Content,
    pub(super) evidence: Evidence,
    /// Whether the write made the object.
    pub(super) creates: bool,
    /// Whether the write is known to have changed the spec, in a way that comparing would not show.
    pub(super) changes_spec: bool,
    /// What is known of its `env` values.
    pub(super) env: Env,
    /// What admission made of a pod, if this write passed it through.
    pub(super) forecast: Option<Arc<Forecast>>,
    /// What webhooks changed in a workload.
    pub(super) mutations: Vec<Mutation>,
    /// Whether the request had pod-level resources, if that needs telling.
    pub(super) asked_pod_level: bool,
    pub(super) gap: Option<Gap>,
}

impl Draft {
    /// A write that leaves `content`, and of which no body was seen.
    pub(super) fn unseen(request: &Request<'_>, content: Content) -> Self {
        Self {
            name: request.name().into(),
            content,
            evidence: Evidence::Metadata,
            creates: request.creates(),
            changes_spec: false,
            env: Env::Redacted,
            forecast: None,
            mutations: Vec::new(),
            asked_pod_level: false,
            gap: None,
        }
    }

    /// Takes what a body's metadata says.
    pub(super) fn take_header(&mut self, header: &Header, watched: &[String]) {
        for (known, told) in [(&mut self.name, &header.name), (&mut self.content.uid, &header.uid)] {
            if !told.is_empty() {
                known.clone_from(told);
            }
        }
        self.content.metadata = header.metadata(watched);
        self.content.due |= header.is_due();
    }

    /// Who counts as the author of a new object, unless its owner has one. Without a body there is no telling whether
    /// it has an owner, and what a controller creates nearly always does.
    pub(super) fn author<'a>(&self, request: &Request<'a>) -> &'a str {
        if self.evidence == Evidence::Metadata && request.is_by_system() { "" } else { &request.event.user }
    }

    pub(super) fn doubt(&mut self, request: &Request<'_>, gap: Gap) {
        if let Some(form) = &mut self.content.form {
            form.doubt = Some(Doubt::Unseen(request.event.user.as_str().into()));
        }
        self.gap = Some(gap);
    }
}

impl Cluster {
    /// The object after a create, update or patch.
    pub(super) fn draft(&self, request: &Request<'_>, place: Place<'_>) -> Result<Draft, Misfit> {
        let in_response = |misfit: Misfit| misfit.within("responseObject");
        let response = request.response().map(|text| self.body(text, place.kind)).transpose().map_err(in_response)?;
        let Some(body) = response.as_ref().filter(|body| body.has_spec()) else {
            let mut draft = self.rebuild(request, place)?;
            if let Some(body) = response.filter(Body::has_metadata) {
                draft.take_header(&body.header, &self.settings.watched);
            }
            return Ok(draft);
        };
        let mut draft = self.stored(request, place.kind, body).map_err(in_response)?;
        self.compare_with_request(&mut draft, request, place, &body.header)
            .map_err(|misfit| misfit.within("requestObject"))?;
        Ok(draft)
    }

    pub(super) fn body<'a>(&self, text: &'a str, kind: Kind) -> Result<Body<'a>, Misfit> {
        Body::read_quickly(text, kind, true, &self.middles, &self.specs).map_or_else(|| Body::read(text, kind), Ok)
    }

    /// The same, for a caller that does not use the header.
    fn headless_body<'a>(&self, text: &'a str, kind: Kind) -> Result<Body<'a>, Misfit> {
        Body::read_quickly(text, kind, false, &self.middles, &self.specs).map_or_else(|| Body::read(text, kind), Ok)
    }

    /// The object in a response.
    pub(super) fn stored(&self, request: &Request<'_>, kind: Kind, body: &Body<'_>) -> Result<Draft, Misfit> {
        let mut draft = self.read(request, kind, body)?;
        draft.content.resource_version = body.header.resource_version();
        draft.evidence = if request.from_snapshot { Evidence::Snapshot } else { Evidence::Stored };
        Ok(draft)
    }

    /// The object in a body, taken at its word.
    pub(super) fn read(&self, request: &Request<'_>, kind: Kind, body: &Body<'_>) -> Result<Draft, Misfit> {
        let (mut draft, watched) = (Draft::unseen(request, Content::default()), &self.settings.watched);
        draft.take_header(&body.header, watched);
        let Some(split) = body.spec(kind, &self.specs)? else { return Ok(draft) };
        let is_pod = kind == Kind::Pod;
        let status = body.status.as_ref().map_err(Misfit::clone)?;
        let (labels, annotations) =
            body.template.as_ref().map(|template| template.watched(watched)).unwrap_or_default();
        draft.content.form = Some(Form {
            spec: split.spec,
            env: if let (Env::Digest(digest), false) = (split.env, is_pod) { Some(digest) } else { None },
            token: split.token,
            labels,
            annotations,
            supplied: Arc::default(),
            qos: status.qos_class.filter(|_| !request.creates() || request.response().is_some()),
            guessed: false,
            doubt: None,
        });
        draft.content.node = Some(split.node).filter(|node| !node.is_empty());
        draft.content.final_phase = status.final_phase().filter(|_| !request.creates());
        (draft.evidence, draft.env) = (Evidence::Reconstructed, split.env);
        Ok(draft)
    }

    /// Learns from the request what the response alone does not tell: who and what changed it.
    fn compare_with_request(
        &self,
        draft: &mut Draft,
        request: &Request<'_>,
        place: Place<'_>,
        header: &Header,
    ) -> Result<(), Misfit> {
        let (event, kind) = (request.event, place.kind);
        let (Some(text), Some(form)) = (&event.request, &mut draft.content.form) else { return Ok(()) };
        let may_drop = self.version().is_none_or(|version| !version.at_least(1, 34) && version.at_least(1, 32));
        if event.verb == Verb::Patch {
            let known = self.tracked(place).filter(|_| !request.creates());
            let may_apply = request.parameter("fieldManager").is_some();
            let Some(patch) = (known.is_none() || may_apply || may_drop).then(|| Patch::read(request)).flatten() else {
                return Ok(());
            };
            // Some providers log no status code that would tell that an apply created the object.
            draft.creates |= known.is_none()
                && event.query.is_empty()
                && header.created().is_some_and(|time| time + 1_000_000 > event.received)
                && text.contains("\"apiVersion\"");
            draft.changes_spec = known.is_none() && patch.touches(kind.spec());
            draft.asked_pod_level = patch.sets(&format!("{}/resources", kind.spec()));
            // Keep track of field managers, in case a later response is missing.
            draft.content.managers = known.map(|known| known.content.managers.clone()).unwrap_or_default();
            self.note_manager(&mut draft.content.managers, &patch, kind);
        } else if kind == Kind::Pod && request.creates() {
            let body = self.headless_body(text, kind)?;
            let mut asked = self.read(request, kind, &body)?;
            // A webhook's patch may not fit our model of the pod, but the response stands all the same.
            let predicted = self.admit(&mut asked, request, place, Some(header)).ok().and(asked.forecast);
            let forecast = self.as_stored(&form.spec, predicted.as_deref(), header.annotation(LIMIT_RANGER));
            form.supplied = forecast.supplied.clone();
            (draft.forecast, draft.asked_pod_level) = (Some(forecast), asked.asked_pod_level);
        } else if kind != Kind::Pod {
            let webhooks = Webhooks::read(request.annotations());
            if webhooks.changed_anything() {
                webhooks.apply(&mut crate::body::tree(text)?, kind.spec(), &mut draft.mutations);
            }
            if may_drop && let Some(split) = self.headless_body(text, kind)?.spec(kind, &self.specs)? {
                draft.asked_pod_level = self.has_pod_level(&split.spec);
            }
        }
        Ok(())
    }

    pub(super) fn has_pod_level(&self, spec: &crate::spec::Spec) -> bool {
        self.specs.outline(spec).sizing.pod.as_ref().is_some_and(|pod| pod.iter().next().is_some())
    }

    /// Passes a pod through admission. `header` is that of a request that creates it.
    pub(super) fn admit(
        &self,
        draft: &mut Draft,
        request: &Request<'_>,
        place: Place<'_>,
        header: Option<&Header>,
    ) -> Result<(), Misfit> {
        let Some(form) = &mut draft.content.form else { return Ok(()) };
        let operation = match &*request.event.object.subresource {
            _ if header.is_some_and(|header| header.annotation("kubernetes.io/config.mirror").is_some()) => {
                Operation::Mirror
            }
            _ if draft.creates => Operation::Create,
            "resize" => Operation::Resize,
            _ => Operation::Update,
        };
        let mut calls = Vec::new();
        for (key, text) in request.annotations().filter(|(key, _)| key.contains("webhook")) {
            // A webhook's patch can name the token volume, which no request does.
            let (masked, token) = mask_token(text);
            if !token.is_empty() {
                form.token = token.into();
            }
            calls.push((key, masked));
        }
        // Metadata differs from pod to pod, so it goes in only if it may change and no response tells how.
        let relabels = request.response().is_none() && calls.iter().any(|(_, text)| text.contains("/metadata"));
        let forecast = self.predict(Submission {
            namespace: place.namespace,
            spec: &form.spec,
            operation,
            calls: &calls,
            metadata: Some(&draft.content.metadata).filter(|_| relabels),
            accepted: request.is_accepted(),
            settled: !form.guessed,
        })?;
        draft.asked_pod_level = draft.creates && self.has_pod_level(&form.spec);
        (form.spec, form.guessed) = (forecast.spec.clone(), !forecast.is_settled());
        if draft.creates {
            (form.supplied, form.qos) = (forecast.supplied.clone(), Some(forecast.qos));
        }
        if let Some(metadata) = &forecast.metadata {
            draft.content.metadata = metadata.clone();
        }
        if !forecast.exact {
            draft.doubt(request, Gap::Patch);
        }
        draft.forecast = Some(forecast);
        Ok(())
    }
}
