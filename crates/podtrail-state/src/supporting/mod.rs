//! The objects that bear on pods without having a pod spec: LimitRanges, quotas, nodes, storage and the like.

mod kinds;
mod written;

use podtrail_audit::Verb;
use podtrail_kube::Misfit;

pub use kinds::{Quota, Service, Storage};
pub(crate) use kinds::{Specced, Supporting};
pub(crate) use written::{Kept, Written};

use crate::cluster::{Outdated, Turn};
use crate::kind::Resource;
use crate::table::{CLUSTER_WIDE, Table};
use crate::{Cluster, Fact, Object};

impl<T> Table<Kept<T>> {
    /// The objects in a scope whose content is known.
    pub(crate) fn known(&self, scope: &str) -> impl Iterator<Item = (&str, &T)> + use<'_, T> {
        self.within(scope).filter(|(_, kept)| kept.whole).map(|(name, kept)| (name, &kept.value))
    }
}

impl Cluster {
    pub(crate) fn write_supporting(&mut self, turn: &mut Turn<'_>, resource: Resource) -> Result<(), Misfit> {
        let request = turn.request;
        if resource == Resource::Node {
            return self.write_node(turn);
        }
        if !request.event.object.subresource.is_empty() {
            return Ok(());
        }
        match resource {
            Resource::LimitRange => {
                self.note_deletion(turn, &self.limit_ranges);
                if request.is_admitted() {
                    turn.outdated = turn.outdated.max(Outdated::Namespace);
                }
                self.keep(
                    turn,
                    |c| &c.limit_ranges,
                    |c| &mut c.limit_ranges,
                    |cluster, (namespace, written)| {
                        let others = cluster.limit_ranges.known(namespace).filter(|(name, _)| *name != written.name);
                        Fact::LimitRange {
                            range: &written.kept.value.spec,
                            others: others.map(|(name, other)| (name, &other.spec)).collect(),
                        }
                    },
                )
            }
            Resource::Quota => {
                self.note_deletion(turn, &self.quotas);
                self.keep(
                    turn,
                    |c| &c.quotas,
                    |c| &mut c.quotas,
                    |_, (_, written)| Fact::Quota(&written.kept.value.spec),
                )
            }
            Resource::Claim => self.keep(
                turn,
                |c| &c.claims,
                |c| &mut c.claims,
                |_, (_, written)| Fact::Storage(&written.kept.value.spec),
            ),
            Resource::Volume => self.keep(
                turn,
                |c| &c.volumes,
                |c| &mut c.volumes,
                |_, (_, written)| Fact::Storage(&written.kept.value.spec),
            ),
            Resource::Account => self.keep(turn, |c| &c.accounts, |c| &mut c.accounts, |_, _| Fact::None),
            Resource::PriorityClass => {
                self.keep(turn, |c| &c.priority_classes, |c| &mut c.priority_classes, |_, _| Fact::None)
            }
            Resource::RuntimeClass => {
                self.keep(turn, |c| &c.runtime_classes, |c| &mut c.runtime_classes, |_, _| Fact::None)
            }
            Resource::Service => self.check_service(turn),
            Resource::Namespace | Resource::Node | Resource::Binding | Resource::Tracked(_) => Ok(()),
        }
    }

    /// Judges a write, by the `fact` that it makes of the whole object, and stores the result.
    pub(crate) fn keep<T: Supporting>(
        &mut self,
        turn: &mut Turn<'_>,
        table: fn(&Self) -> &Table<Kept<T>>,
        table_mut: fn(&mut Self) -> &mut Table<Kept<T>>,
        fact: for<'a> fn(&'a Self, (&str, &'a Written<T>)) -> Fact<'a>,
    ) -> Result<(), Misfit> {
        let (request, scope) = (turn.request, turn.request.namespace());
        if matches!(request.event.verb, Verb::Delete | Verb::DeleteCollection) {
            for name in self.deleted_by(turn, table(self)) {
                table_mut(self).remove(scope, &name);
            }
            return Ok(());
        }
        let known = table(self).get(scope, request.name());
        let Some(mut written) = self.written(request, known)? else { return Ok(()) };
        let fact = if written.kept.whole { fact(self, (scope, &written)) } else { Fact::None };
        written.kept.reported = self.observe_supporting(turn, &written, known, fact);
        if !request.is_admitted() || written.name.is_empty() || written.late {
            return Ok(());
        }
        let is_worth_keeping = written.deleted.is_none() && T::is_worth_keeping(&written.kept, known.is_some());
        if is_worth_keeping {
            table_mut(self).insert(scope, &written.name, written.kept);
        } else {
            table_mut(self).remove(scope, &written.name);
        }
        Ok(())
    }

    fn deleted_by<T>(&self, turn: &Turn<'_>, table: &Table<Kept<T>>) -> Vec<String> {
        let request = turn.request;
        let is_hit = |(name, kept): &(&str, &Kept<T>)| match request.event.verb {
            Verb::Delete => *name == request.name(),
            _ => request.selects(Some(&kept.metadata.labels), &[("metadata.name", name)]) == Some(true),
        };
        let present = table
            .within(request.namespace())
            .filter(|(_, kept)| request.is_admitted() && kept.written <= request.event.time);
        present.filter(is_hit).map(|(name, _)| name.to_owned()).collect()
    }

    /// Tells of the deletion of a LimitRange or quota, unless its namespace is going too or nothing was there.
    fn note_deletion<T>(&self, turn: &mut Turn<'_>, table: &Table<Kept<T>>) {
        let (request, namespace) = (turn.request, turn.request.namespace());
        let removes = match request.event.verb {
            Verb::Delete => true,
            Verb::DeleteCollection => {
                !self.deleted_by(turn, table).is_empty() || self.seen_whole.get(CLUSTER_WIDE, namespace).is_none()
            }
            _ => false,
        };
        let teardown = request.is_by_namespace_controller() || self.closing.get(CLUSTER_WIDE, namespace).is_some();
        if removes && request.is_admitted() && !teardown {
            let mut observation = self.observation(&request.cause, turn.claim(), turn.object());
            observation.fact = Fact::PolicyDeleted;
            turn.observer.observe(&observation, &[]);
        }
    }

    fn check_service(&self, turn: &mut Turn<'_>) -> Result<(), Misfit> {
        if matches!(turn.request.event.verb, Verb::Create | Verb::Update | Verb::Patch)
            && let Some(mut written) = self.written::<Specced<Service>>(turn.request, None)?
        {
            // Its finalizers are judged only on objects that are kept, where each is reported once.
            written.kept.metadata.finalizers.clear();
            self.observe_supporting(turn, &written, None, Fact::Service(&written.kept.value.spec));
        }
        Ok(())
    }

    /// Returns what has now been reported of the object. A refusal is news each time.
    pub(crate) fn observe_supporting<T>(
        &self,
        turn: &mut Turn<'_>,
        written: &Written<T>,
        known: Option<&Kept<T>>,
        fact: Fact<'_>,
    ) -> Vec<u64> {
        let (request, kept) = (turn.request, &written.kept);
        let named = turn.object();
        let namespace = if named.kind == "Namespace" { &written.name } else { named.namespace };
        let labels = written.is_seen().then_some(&kept.metadata.labels);
        let object =
            Object { namespace, name: &written.name, workload_name: &written.name, uid: &kept.uid, labels, ..named };
        let mut observation = self.observation(&request.cause, turn.claim(), object);
        (observation.evidence, observation.fact) = (written.evidence, fact);
        observation.metadata = written.is_seen().then_some(&kept.metadata);
        let reported =
            known.filter(|_| request.is_admitted() && !request.creates()).map_or(&[][..], |known| &known.reported);
        let found = turn.observer.observe(&observation, reported);
        if written.is_seen() { found } else { reported.to_vec() }
    }
}
