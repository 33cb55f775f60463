//! The parts of a cluster, and which of them a write goes to.

use podtrail_audit::Micros;
use podtrail_kube::FieldError;

use crate::deletions::Deletions;
use crate::environment::{self, Environment, Outdated, RequestContext};
use crate::kind::{Kind, Resource, connects, is_custom};
use crate::observation::Observer;
use crate::persist::Saved;
use crate::request::{Cause, Request};
use crate::tracked::{self, ObjectContext, Objects, Selected};

/// What is known of one cluster.
#[derive(Default)]
pub struct Cluster {
    pub(super) env: Environment,
    pub(super) objects: Objects,
    pub(super) deletions: Deletions,
    pub(super) saved: Saved,
}

impl Cluster {
    pub(super) fn context<'a>(&'a mut self, observer: &'a mut dyn Observer) -> ObjectContext<'a> {
        ObjectContext { env: &self.env, objects: &mut self.objects, deletions: &mut self.deletions, observer }
    }

    /// Takes back what was set aside for old events, up to `now` and in the order of time.
    pub(super) fn catch_up(&mut self, now: Micros, observer: &mut dyn Observer) {
        let clock = self.env.server.now;
        while let Some(time) =
            [self.objects.next_due(), self.env.next_due()].into_iter().flatten().min().filter(|time| *time <= now)
        {
            self.env.server.now = clock.max(Some(time));
            tracked::catch_up(&mut self.context(observer), time);
            let outdated = self.env.catch_up(time);
            // A straggler's stand-in lasts for no time, so nothing was judged against it.
            if clock < Some(time) {
                let cause = Cause::internal("catch-up", &self.env.settings.name, time);
                for namespace in outdated.map_or(vec![None], |names| names.into_iter().map(Some).collect()) {
                    tracked::reevaluate(&mut self.context(observer), namespace.as_deref(), Selected::Templates, &cause);
                }
            }
        }
        self.env.server.now = clock;
    }

    /// Makes the passes that are due by `now`. Each is dated when it is due, but no later than `latest`.
    pub(super) fn make_passes(&mut self, now: Micros, latest: Micros, observer: &mut dyn Observer) {
        // A gap puts an object in doubt at its next event. Whether a pass comes first depends on the order of loading.
        let (clock, unbroken_since) = (self.env.server.now, self.env.server.unbroken_since.take());
        while let Some(due) = self.objects.put_off.next().filter(|due| *due <= now) {
            self.catch_up(due, observer);
            self.env.server.now = clock.max(Some(due.min(latest)));
            tracked::make_next_pass(&mut self.context(observer), due.min(latest));
            self.env.server.now = clock;
        }
        self.env.server.unbroken_since = unbroken_since;
    }

    /// Applies a write, and tells which objects may now be judged differently.
    pub(super) fn write(
        &mut self,
        request: &Request<'_>,
        resource: Option<Resource>,
        observer: &mut dyn Observer,
    ) -> Result<Outdated, FieldError> {
        let (Self { env, objects, deletions, .. }, named) = (self, &request.event.object);
        let mut cx = RequestContext { request, observer, deletions, outdated: Outdated::None };
        match resource {
            _ if connects(&named.subresource) => {}
            Some(Resource::Tracked(kind)) => tracked::write(&mut with_objects(env, objects, &mut cx), request, kind)?,
            Some(Resource::Binding) => tracked::write(&mut with_objects(env, objects, &mut cx), request, Kind::Pod)?,
            Some(Resource::Namespace) => environment::write_namespace(env, &mut cx, &mut |env, cx, name| {
                tracked::end_namespace(&mut with_objects(env, objects, cx), request, name);
            })?,
            Some(Resource::Node) => environment::write_node(env, &mut cx)?,
            Some(resource) => environment::write_supporting(env, &mut cx, resource)?,
            None if is_custom(&named.api_group) => {
                tracked::write_custom(&mut with_objects(env, objects, &mut cx), request)?;
            }
            None => {}
        }
        if request.take().is_some() {
            cx.observer.observe_once(&env.observation(&request.cause, Some(request), request.object()));
        }
        Ok(cx.outdated)
    }
}

fn with_objects<'a>(
    env: &'a Environment,
    objects: &'a mut Objects,
    cx: &'a mut RequestContext<'_>,
) -> ObjectContext<'a> {
    ObjectContext { env, objects, deletions: cx.deletions, observer: cx.observer }
}
