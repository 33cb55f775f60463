//! Who made a request, and from where.

use std::borrow::Cow;

use crate::details::Tag;
use crate::json::Json;

/// A list's strings, or its items' names. A shipper may have made a string of a list of one.
fn strings<'j>(value: Option<&'j Json<'_>>) -> impl Iterator<Item = Cow<'j, str>> {
    let items = value.into_iter().flat_map(|value| value.items().unwrap_or(std::slice::from_ref(value)));
    items.filter_map(|item| item.text().or_else(|| item.get("name")?.text()))
}

/// The details of the user that a request acted as, and of its source.
pub(super) fn details(user: Option<&Json<'_>>, source_ips: Option<&Json<'_>>) -> String {
    let mut details = String::new();
    let member = |name| user?.get(name);
    strings(member("groups")).for_each(|group| Tag::Group.write(&group, &mut details));
    strings(source_ips).last().into_iter().for_each(|address| Tag::SourceIp.write(&address, &mut details));
    strings(member("uid")).for_each(|uid| Tag::UserUid.write(&uid, &mut details));
    for (key, values) in member("extra").and_then(Json::members).unwrap_or_default() {
        Tag::ExtraKey.write(key, &mut details);
        strings(Some(values)).for_each(|value| Tag::ExtraValue.write(&value, &mut details));
    }
    details
}
