//! Who made a request, and from where.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::details::Tag;

/// `user` or `impersonatedUser`. Only the name must have its type: a shipper may have made a string of a list of one.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct User {
    pub(super) username: Option<String>,
    uid: Value,
    groups: Value,
    extra: Option<BTreeMap<String, Value>>,
}

fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str)
}

/// The details of the user that a request acted as.
pub(super) fn details(user: &User, source_ips: &Value) -> String {
    let mut details = String::new();
    strings(&user.groups).for_each(|group| Tag::Group.write(group, &mut details));
    strings(source_ips).last().into_iter().for_each(|address| Tag::SourceIp.write(address, &mut details));
    strings(&user.uid).for_each(|uid| Tag::UserUid.write(uid, &mut details));
    for (key, values) in user.extra.iter().flatten() {
        Tag::ExtraKey.write(key, &mut details);
        strings(values).for_each(|value| Tag::ExtraValue.write(value, &mut details));
    }
    details
}
