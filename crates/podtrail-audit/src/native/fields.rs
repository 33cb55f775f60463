//! Reads an event whose fields stand in any order, by a table of their paths.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::annotations::Annotations;
use super::body::LoggedBody;
use super::client::Client;
use super::parts::Parts;
use crate::entry::{Head, Need, Record};
use crate::fault::Fault;
use crate::json::{Json, malformed_at};
use crate::micros::Micros;
use crate::options::Options;
use crate::{limits, time};

/// Where a field may be. The first path that a record has is used.
type Paths = &'static [&'static str];

/// Where one schema keeps each field of an event. An object may be written as JSON text, and a number as a string.
pub(crate) struct Fields {
    pub(crate) audit_id: Paths,
    pub(crate) level: Paths,
    pub(crate) stage: Paths,
    pub(crate) uri: Paths,
    pub(crate) verb: Paths,
    /// The object that has the user's `groups`, `uid` and `extra`.
    pub(crate) user: Paths,
    pub(crate) username: Paths,
    pub(crate) impersonated_user: Paths,
    pub(crate) impersonated_username: Paths,
    pub(crate) source_ips: Paths,
    pub(crate) user_agent: Paths,
    pub(crate) api_group: Paths,
    /// It may begin with the group and a slash.
    pub(crate) api_version: Paths,
    /// It may end with a slash and the subresource.
    pub(crate) resource: Paths,
    pub(crate) subresource: Paths,
    pub(crate) namespace: Paths,
    pub(crate) name: Paths,
    pub(crate) uid: Paths,
    pub(crate) code: Paths,
    pub(crate) message: Paths,
    pub(crate) request: Paths,
    pub(crate) response: Paths,
    pub(crate) received: Paths,
    pub(crate) staged: Paths,
    /// Objects that have annotations, and what stands before their keys there. The empty path is the record.
    pub(crate) annotations: &'static [(&'static str, &'static str)],
}

impl Fields {
    /// The names of `audit.k8s.io`.
    pub(crate) const NATIVE: Self = Self {
        audit_id: &["auditID"],
        // OpenShift's forwarder overwrites `level`.
        level: &["k8s_audit_level", "openshift_audit_level", "level"],
        stage: &["stage"],
        uri: &["requestURI"],
        verb: &["verb"],
        user: &["user"],
        username: &["user.username"],
        impersonated_user: &["impersonatedUser"],
        impersonated_username: &["impersonatedUser.username"],
        source_ips: &["sourceIPs", "sourceIPs.0"],
        user_agent: &["userAgent"],
        api_group: &["objectRef.apiGroup"],
        api_version: &["objectRef.apiVersion"],
        resource: &["objectRef.resource"],
        subresource: &["objectRef.subresource"],
        namespace: &["objectRef.namespace"],
        name: &["objectRef.name"],
        uid: &["objectRef.uid"],
        code: &["responseStatus.code"],
        message: &["responseStatus.message"],
        request: &["requestObject"],
        response: &["responseObject"],
        received: &["requestReceivedTimestamp"],
        staged: &["stageTimestamp"],
        annotations: &[("annotations", ""), ("", "annotations.")],
    };

    /// The names of the record's own fields that the paths begin with.
    pub(crate) fn outermost(&self) -> impl Iterator<Item = &'static str> {
        let request = [self.audit_id, self.level, self.stage, self.uri, self.verb, self.received, self.staged];
        let client = [self.user, self.impersonated_user, self.source_ips, self.user_agent];
        let paths = request.into_iter().chain(client).chain([self.resource, self.code, self.request, self.response]);
        let annotations = self.annotations.iter().map(|(path, _)| path).filter(|path| !path.is_empty());
        let names: BTreeSet<_> = paths.flatten().chain(annotations).filter_map(|path| path.split('.').next()).collect();
        names.into_iter()
    }

    pub(crate) fn read(&self, record: &Json<'_>, options: &Options) -> Result<Record, Fault> {
        if record.size() > limits::EVENT_BYTES {
            return Err(Fault::EventTooLong);
        }
        // The start of one event and the end of the next can make well-formed JSON.
        let ids = record.members().unwrap_or_default().iter().filter(|(key, _)| key == self.audit_id[0]);
        if ids.count() > 1 {
            return Err(Fault::FieldTwice);
        }
        let text = |paths| optional_text(record, paths).map(Option::unwrap_or_default);
        let required = |paths: Paths| optional_text(record, paths)?.ok_or(Fault::Missing(paths[0]));
        let (audit_id, stage, verb) = (required(self.audit_id)?, required(self.stage)?, required(self.verb)?);
        let (received, time) = self.times(record)?;
        let (user, namespace, code) = (text(self.username)?, text(self.namespace)?, self.code(record)?);
        let (group, version) = (text(self.api_group)?, text(self.api_version)?);
        let (resource, subresource) = (text(self.resource)?, text(self.subresource)?);
        let (api_group, api_version) = version.split_once('/').unwrap_or((&group, &version));
        let joined = resource.split_once('/').filter(|_| self.subresource.is_empty());
        let (resource, subresource) = joined.unwrap_or((&resource, &subresource));
        let stage = stage.parse().map_err(|_| Fault::UnknownStage)?;
        let verb = verb.parse().unwrap_or_default();
        let (user, namespace, annotations) = (&*user, &*namespace, self.annotations(record));
        let deprecated = annotations.as_ref().is_ok_and(Annotations::is_deprecated);
        let head = Head { stage, verb, user, api_group, resource, subresource, namespace, code, deprecated };
        let need = (options.need)(&head);
        if need == Need::Nothing {
            return Ok(Record::Skipped(time));
        }
        let value = |paths| find(record, paths).map(|found| found.map(|(_, value)| value));
        let impersonated = optional_text(record, self.impersonated_username)?;
        let acting = value(if impersonated.is_some() { self.impersonated_user } else { self.user })?;
        // A shipper that wrote the code as a double has done so with every number.
        let doubles = value(self.code)?.and_then(Json::raw).is_some_and(|code| code.contains(['.', 'e', 'E']));
        let body = |paths| LoggedBody::of(value(paths)?, need, doubles);
        let parts = Parts {
            head,
            audit_id: &audit_id,
            level: &value(self.level)?.and_then(Json::text).unwrap_or_default(),
            received,
            time,
            client: &Client::new(acting, impersonated, value(self.source_ips)?, &text(self.user_agent)?),
            api_version,
            uri: &text(self.uri)?,
            name: &text(self.name)?,
            uid: &text(self.uid)?,
            message: &text(self.message)?,
            annotations: &annotations?,
            bodies: [body(self.request)?, body(self.response)?],
        };
        Ok(Record::Event(parts.event()))
    }

    /// When the request was received, and when the event was written.
    fn times(&self, record: &Json<'_>) -> Result<(Micros, Micros), Fault> {
        let read = |paths| {
            let parse = |(path, value): (_, &Json<'_>)| time::exported(value).ok_or(Fault::NotTime(path));
            find(record, paths)?.map(parse).transpose()
        };
        let (mut received, mut staged) = (read(self.received)?, read(self.staged)?);
        if (received, staged) == (None, None) {
            // Kubernetes 1.8 has its only times in these two. Shippers use the same names for things of their own.
            [received, staged] =
                ["timestamp", "metadata.creationTimestamp"].map(|path| time::parse(&record.word(path)));
        }
        let staged = staged.or(received).ok_or(Fault::Missing(self.staged[0]))?;
        Ok((received.unwrap_or(staged), staged))
    }

    fn code(&self, record: &Json<'_>) -> Result<u16, Fault> {
        let Some((path, value)) = find(record, self.code)? else { return Ok(0) };
        let number = value.scalar().and_then(|digits| digits.parse::<f64>().ok());
        number.map(|number| number as u16).ok_or(malformed_at(path))
    }

    fn annotations<'j>(&self, record: &'j Json<'_>) -> Result<Annotations<'j>, Fault> {
        let mut annotations = Annotations::default();
        for &(path, prefix) in self.annotations {
            let object = if path.is_empty() { Some(record) } else { record.field(path)? };
            if let Some(object) = object.filter(|object| !object.is_blank()) {
                annotations.add(object, prefix).ok_or(Fault::Malformed("annotations"))?;
            }
        }
        Ok(annotations)
    }
}

fn find<'j, 'a>(record: &'j Json<'a>, paths: Paths) -> Result<Option<(&'static str, &'j Json<'a>)>, Fault> {
    paths
        .iter()
        .find_map(|path| record.field(path).map(|found| found.map(|value| (*path, value))).transpose())
        .transpose()
}

fn optional_text<'j>(record: &'j Json<'_>, paths: Paths) -> Result<Option<Cow<'j, str>>, Fault> {
    find(record, paths)?.map(|(path, value)| value.text().ok_or_else(|| malformed_at(path))).transpose()
}
