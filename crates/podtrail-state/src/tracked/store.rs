//! Comparing a written object with the one in state, and telling which step in its life that was.

use compact_str::format_compact;
use podtrail_audit::{Micros, Verb};
use podtrail_kube::Misfit;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::draft::Draft;
use super::report::Report;
use super::{Content, Doubt, Place, Tracked};
use crate::cluster::Turn;
use crate::kind::Kind;
use crate::{Change, Cluster, Evidence, Gap};

/// What has been said of one owner's refused attempts to create from one template.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub(crate) time: Micros,
    reported: Vec<u64>,
}

/// How long after a write another can still be logged that reached etcd before it.
const OVERTAKING: Micros = 10_000_000;

impl Cluster {
    /// A create, update or patch.
    pub(super) fn write_spec(&mut self, turn: &mut Turn<'_>, place: Place<'_>) -> Result<(), Misfit> {
        let (request, event) = (turn.request, turn.request.event);
        // A lost race for a resource version says nothing about the spec, and nor does a write to nothing.
        if event.verb != Verb::Create && matches!(event.code, 404 | 409) && request.barred.is_none() {
            return Ok(());
        }
        let draft = self.draft(request, place)?;
        if draft.asked_pod_level && draft.evidence == Evidence::Stored {
            self.server.pod_level_gate = draft.content.form.as_ref().map(|form| self.has_pod_level(&form.spec));
        }
        if request.is_admitted() {
            self.store(turn, place.kind, draft)
        } else {
            self.judge_attempt(turn, place, draft)
        }
        Ok(())
    }

    /// A write that stored nothing is judged if it would have changed something.
    fn judge_attempt(&mut self, turn: &mut Turn<'_>, place: Place<'_>, mut draft: Draft) {
        if draft.evidence == Evidence::Metadata {
            return;
        }
        let place = Place { name: &draft.name.clone(), ..place };
        let known = self.tracked(place).filter(|_| !draft.creates);
        let changes = known.is_none_or(|known| differs(&known.content, &draft));
        let mut object = self.outsider(turn, place, &mut draft);
        object.id = known.and_then(|known| known.id);
        object.reported = known.filter(|_| !changes).map(|known| known.reported.clone()).unwrap_or_default();
        // A controller retries for as long as it is refused.
        let retry = object.content.metadata.controller().filter(|_| draft.creates).map(|owner| {
            let template = object.lineage.template_id.or(object.content.form.as_ref().map(|form| form.spec.id));
            format_compact!("{}/{}/{}/{:x}", owner.kind, owner.name, owner.uid, template.unwrap_or_default())
        });
        if let Some(refusal) = retry.as_ref().and_then(|key| self.refusals.get(place.namespace, key)) {
            object.reported.clone_from(&refusal.reported);
        }
        let found = self.report(turn, place, &object, Report { judge_spec: changes, ..Report::of(&draft, None) });
        if let Some(key) = retry {
            extend(&mut object.reported, found);
            self.refusals.insert(
                place.namespace,
                &key,
                Refusal { time: self.time_of(turn.request), reported: object.reported },
            );
        }
    }

    /// An object that is judged but does not enter state.
    fn outsider(&self, turn: &Turn<'_>, place: Place<'_>, draft: &mut Draft) -> Tracked {
        let content = std::mem::take(&mut draft.content);
        let lineage = self.lineage(place, &content, draft.author(turn.request), false);
        Tracked { content, lineage, ..Tracked::default() }
    }

    /// Puts what an admitted request made or showed into state.
    pub(super) fn store(&mut self, turn: &mut Turn<'_>, kind: Kind, mut draft: Draft) {
        let request = turn.request;
        let name = draft.name.clone();
        let place = Place { kind, namespace: request.namespace(), name: &name };
        draft.gap.into_iter().for_each(|gap| turn.observer.miss(gap));
        if name.is_empty() {
            if draft.evidence != Evidence::Metadata {
                turn.observer.miss(Gap::Nameless);
            }
            let object = Tracked { sequence: 1, ..self.outsider(turn, place, &mut draft) };
            self.report(turn, place, &object, Report::of(&draft, Some(Change::Created)));
            return;
        }
        if let Some(id) = self.overtaken(turn, place, &draft) {
            let differs = self
                .tracked(place)
                .is_some_and(|known| draft.evidence == Evidence::Stored && differs(&known.content, &draft));
            let change = if draft.creates { Change::Created } else { Change::Updated };
            if draft.creates || (differs && is_spec_write(turn)) {
                let object = Tracked { id, ..self.outsider(turn, place, &mut draft) };
                self.report(turn, place, &object, Report::of(&draft, Some(change)));
                if let Some(known) =
                    self.tracked_mut(place).filter(|known| known.id == id && known.adopted && draft.creates)
                {
                    known.lineage.learn_from(object.lineage);
                }
            }
            return;
        }
        if self.tracked(place).is_some_and(|known| is_another_life(known, &draft)) {
            // The log missed the end of the name's last holder.
            self.remove(turn, place, Evidence::Metadata);
        }
        let known = self.objects[kind as usize].remove(place.namespace, &name);
        if known.is_some() || draft.creates || draft.content.form.is_some() {
            self.revise(turn, place, known, draft);
        }
    }

    /// If state has moved past this write, the ID of the object that it was a write to, if that is known.
    fn overtaken(&self, turn: &Turn<'_>, place: Place<'_>, draft: &Draft) -> Option<Option<u128>> {
        let time = turn.request.event.time;
        let Some(known) = self.tracked(place) else {
            return self.tombstone(place).filter(|grave| grave.holds(&draft.content.uid, time)).map(|grave| grave.id);
        };
        let versions = draft.content.resource_version.zip(known.content.resource_version);
        let outrun = versions.is_some_and(|(new, old)| new < old) && time - known.written < OVERTAKING;
        (time < known.written || outrun).then(|| known.id.filter(|_| !known.content.is_other_than(&draft.content.uid)))
    }

    fn revise(&mut self, turn: &mut Turn<'_>, place: Place<'_>, known: Option<Box<Tracked>>, mut draft: Draft) {
        let (request, time) = (turn.request, self.time_of(turn.request));
        let mut object = known.unwrap_or_else(|| {
            let seed = [
                &request.cause.key.to_le_bytes()[..],
                place.kind.name().as_bytes(),
                place.namespace.as_bytes(),
                place.name.as_bytes(),
            ];
            Box::new(Tracked { id: Some(xxh3_128(&seed.join(&0))), born: time, adopted: true, ..Tracked::default() })
        });
        let change = change(place.kind, &object.content, &draft);
        let author = match (change, object.content.form.as_ref().and_then(|form| form.doubt.as_ref())) {
            (Some(Change::Created), _) => draft.author(request),
            (Some(Change::Observed), _) if !draft.changes_spec => "",
            (Some(Change::Updated), Some(Doubt::Unseen(user))) if !is_spec_write(turn) => user,
            (Some(Change::Updated), _) if !is_spec_write(turn) => &object.lineage.author,
            (Some(Change::Observed | Change::Updated), _) => &request.event.user,
            // An unseen write may have been the last to change the template.
            _ if object.content.form.is_none()
                && place.kind != Kind::Pod
                && object.lineage.author != request.event.user =>
            {
                ""
            }
            _ => &object.lineage.author,
        }
        .to_owned();
        let old = std::mem::replace(&mut object.content, std::mem::take(&mut draft.content));
        let finishes = old.final_phase.is_none() && object.sequence > 0;
        let relabelled = (&old.metadata.annotations, &old.metadata.finalizers)
            != (&object.content.metadata.annotations, &object.content.metadata.finalizers);
        let moved = old.metadata.controller() != object.content.metadata.controller();
        object.content.inherit(old);
        // A pod stays the child of the template that it was made from.
        let pinned = place.kind == Kind::Pod
            && object.sequence > 0
            && !draft.creates
            && object.content.metadata.controller().is_some();
        if moved || !pinned {
            let lineage = self.lineage(place, &object.content, &author, !draft.creates);
            object.lineage.update(lineage, place.kind == Kind::Pod && !draft.creates);
        }
        (object.written, object.adopted) = (time, object.adopted && !draft.creates);
        if draft.creates {
            self.note_revision_hash(place, &object);
        }
        // The final phase is a step of its own, after this one.
        let final_phase = object.content.final_phase.take_if(|_| finishes || object.sequence == 0);
        if change.is_some() || relabelled {
            self.step(turn, place, &mut object, Report::of(&draft, change));
        }
        let is_gone = object.content.due && object.content.metadata.finalizers.is_empty();
        self.objects[place.kind as usize].insert(place.namespace, place.name, object);
        if place.kind == Kind::Pod {
            self.bind_waiting(turn, place);
            if let Some(phase) = final_phase {
                self.finish(turn, place, phase, None);
            }
        }
        if is_gone {
            self.remove(turn, place, draft.evidence);
        }
    }
}

/// Whether the request is one that can change a spec, and not one that merely shows it.
fn is_spec_write(turn: &Turn<'_>) -> bool {
    let event = turn.request.event;
    matches!(event.verb, Verb::Update | Verb::Patch) && event.object.subresource != "status"
}

fn is_another_life(known: &Tracked, draft: &Draft) -> bool {
    let same_uid = !draft.content.uid.is_empty() && known.content.uid == draft.content.uid;
    known.content.is_other_than(&draft.content.uid) || (draft.creates && !known.adopted && !same_uid)
}

fn differs(old: &Content, draft: &Draft) -> bool {
    draft.changes_spec || old.form.as_ref().zip(draft.content.form.as_ref()).is_none_or(|(old, new)| !old.is_like(new))
}

fn change(kind: Kind, old: &Content, draft: &Draft) -> Option<Change> {
    match (&old.form, &draft.content.form) {
        _ if draft.creates => Some(Change::Created),
        (_, None) => None,
        (None, Some(_)) => Some(Change::Observed),
        _ if differs(old, draft) => Some(Change::Updated),
        (Some(old), Some(new)) => {
            (kind != Kind::Pod && old.doubt.is_some() && new.doubt.is_none()).then_some(Change::Reevaluated)
        }
    }
}

/// Adds the fingerprints that are new.
pub(super) fn extend(reported: &mut Vec<u64>, found: Vec<u64>) {
    reported.extend(found);
    reported.sort_unstable();
    reported.dedup();
}

impl Content {
    /// Keeps what a new body does not tell.
    fn inherit(&mut self, old: Self) {
        if self.uid.is_empty() {
            self.uid = old.uid;
        }
        if self.managers.is_empty() {
            self.managers = old.managers;
        }
        self.node = self.node.take().or(old.node);
        self.final_phase = old.final_phase.or(self.final_phase.take());
        if let (Some(form), Some(old)) = (&mut self.form, old.form) {
            form.qos = form.qos.or(old.qos);
            if form.supplied.is_empty() {
                form.supplied = old.supplied;
            }
        }
    }
}
