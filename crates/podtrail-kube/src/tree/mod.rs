//! JSON that can be changed, and borrows its strings from the text that it was parsed from.
//!
//! Every new PodSpec is parsed, defaulted and written once. A value that owned its strings and had a hash table for
//! each object would cost several times as much as that work itself.

mod convert;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::Index;

pub use convert::OwnedTree;
use serde_json::Number;

/// Any JSON value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Tree<'a> {
    /// `null`.
    #[default]
    Null,
    /// `true` or `false`.
    Flag(bool),
    /// A number.
    Number(Number),
    /// A string.
    Text(Cow<'a, str>),
    /// An array.
    List(Vec<Self>),
    /// An object.
    Object(Fields<'a>),
}

/// An object's members, in the order of their keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fields<'a>(pub(crate) Vec<(Cow<'a, str>, Tree<'a>)>);

/// As strings compare. Most keys differ in their first byte, which spares a call.
fn compare(a: &str, b: &str) -> Ordering {
    a.as_bytes().first().cmp(&b.as_bytes().first()).then_with(|| a.cmp(b))
}

impl<'a> Fields<'a> {
    /// Of members with one key, the last stays.
    fn sorted(mut members: Vec<(Cow<'a, str>, Tree<'a>)>) -> Self {
        members.sort_by(|(a, _), (b, _)| compare(a, b));
        members.dedup_by(|later, kept| (later.0 == kept.0).then(|| std::mem::swap(later, kept)).is_some());
        Self(members)
    }

    fn search(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(known, _)| compare(known, key))
    }

    #[inline]
    fn position(&self, key: &str) -> Option<usize> {
        if self.0.len() > 32 { self.search(key).ok() } else { self.0.iter().position(|(known, _)| known == key) }
    }

    /// The value of `key`.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Tree<'a>> {
        self.position(key).map(|place| &self.0[place].1)
    }

    /// Each key and its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Tree<'a>)> {
        self.0.iter().map(|(key, field)| (&**key, field))
    }

    /// Each key and its value, to be changed.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut Tree<'a>)> {
        self.0.iter_mut().map(|(key, field)| (&**key, field))
    }

    /// Takes the value of `key` out.
    pub(crate) fn remove(&mut self, key: &str) -> Option<Tree<'a>> {
        self.position(key).map(|place| self.0.remove(place).1)
    }

    /// The value of `key`, to be changed.
    #[inline]
    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Tree<'a>> {
        self.position(key).map(|place| &mut self.0[place].1)
    }

    /// Keeps the members that `keep` accepts.
    pub fn retain(&mut self, mut keep: impl FnMut(&str, &mut Tree<'a>) -> bool) {
        self.0.retain_mut(|(key, field)| keep(key, field));
    }

    /// The value of `key`, which is `default` if it had none.
    pub(crate) fn entry(&mut self, key: Cow<'a, str>, default: impl FnOnce() -> Tree<'a>) -> &mut Tree<'a> {
        let place = self.position(&key).unwrap_or_else(|| {
            let (Ok(place) | Err(place)) = self.search(&key);
            self.0.insert(place, (key, default()));
            place
        });
        &mut self.0[place].1
    }
}

impl<'a> Tree<'a> {
    /// An object that has these members.
    pub fn object<const N: usize>(members: [(&'a str, Self); N]) -> Self {
        members.into_iter().collect()
    }

    /// Whether it is `null`, as an absent member also is to indexing.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The number, if it is a whole one.
    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Number(number) = self { number.as_i64() } else { None }
    }

    /// The truth, if it is `true` or `false`.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Flag(flag) = self { Some(*flag) } else { None }
    }

    /// Whether it is an object.
    pub fn is_object(&self) -> bool {
        matches!(self, Self::Object(_))
    }

    /// The string, if it is one.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The string, or an empty one in place of anything else.
    pub fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    /// An array's items. Anything else has none.
    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    /// An object's members. Anything else has none.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Self)> {
        let members = if let Self::Object(fields) = self { &fields.0[..] } else { &[] };
        members.iter().map(|(key, field)| (&**key, field))
    }

    /// The value of an object's member.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Self> {
        if let Self::Object(fields) = self { fields.get(key) } else { None }
    }

    /// The same, to be changed.
    #[inline]
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        if let Self::Object(fields) = self { fields.get_mut(key) } else { None }
    }

    /// What these keys lead to, or null.
    pub fn at(&self, path: &[&str]) -> &Self {
        path.iter().fold(self, |parent, key| &parent[key])
    }

    /// What a path of keys, such as `/spec/template`, leads to.
    pub fn pointer(&self, path: &str) -> Option<&Self> {
        path.split('/').skip(1).try_fold(self, Self::get)
    }

    /// The same, to be changed.
    pub fn pointer_mut(&mut self, path: &str) -> Option<&mut Self> {
        path.split('/').skip(1).try_fold(self, Self::get_mut)
    }

    /// The items of the list at `key` that are objects.
    #[inline]
    pub fn objects(&mut self, key: &str) -> impl Iterator<Item = &mut Self> + use<'_, 'a> {
        let items = if let Some(Self::List(items)) = self.get_mut(key) { &mut items[..] } else { &mut [] };
        items.iter_mut().filter(|item| item.is_object())
    }

    /// Takes a member out of an object.
    pub fn remove(&mut self, key: &str) -> Option<Self> {
        if let Self::Object(fields) = self { fields.remove(key) } else { None }
    }

    /// Gives an object a member, unless it has that key. Anything else stays as it is.
    #[inline]
    pub fn fill(&mut self, key: &'a str, default: impl Into<Self>) {
        if let Self::Object(fields) = self {
            fields.entry(key.into(), || default.into());
        }
    }

    /// Gives an object a member, in place of any that has that key.
    pub fn set(&mut self, key: &'a str, value: impl Into<Self>) {
        if let Self::Object(fields) = self {
            *fields.entry(key.into(), Self::default) = value.into();
        }
    }

    /// Gives an object the members of another, in place of any with the same keys. Null counts as an empty object.
    pub fn merge(&mut self, other: Self) {
        match (self, other) {
            (Self::Object(fields), Self::Object(others)) => {
                others.0.into_iter().for_each(|(key, value)| *fields.entry(key, Self::default) = value);
            }
            (own @ Self::Null, other) => *own = other,
            _ => {}
        }
    }

    /// Adds an item to a list. Null counts as an empty list, and anything else stays as it is.
    pub fn push(&mut self, item: Self) {
        match self {
            Self::List(items) => items.push(item),
            Self::Null => *self = Self::List(vec![item]),
            _ => {}
        }
    }

    /// What is at the end of a path of keys, which is null if it is new. All on the way there become objects.
    pub fn entry(&mut self, path: impl IntoIterator<Item = &'a str>) -> &mut Self {
        path.into_iter().fold(self, |parent, key| {
            if !parent.is_object() {
                *parent = Self::object([]);
            }
            let Self::Object(fields) = parent else { unreachable!("it has been made one") };
            fields.entry(key.into(), Self::default)
        })
    }

    /// A copy that borrows nothing.
    pub fn to_static(&self) -> Tree<'static> {
        match self {
            Self::Null => Tree::Null,
            Self::Flag(flag) => Tree::Flag(*flag),
            Self::Number(number) => Tree::Number(number.clone()),
            Self::Text(text) => String::from(&**text).into(),
            Self::List(items) => Tree::List(items.iter().map(Self::to_static).collect()),
            Self::Object(fields) => {
                Tree::Object(Fields(fields.iter().map(|(key, it)| (key.to_owned().into(), it.to_static())).collect()))
            }
        }
    }

    /// Removes the members that are null, which means "absent" to a server.
    pub fn drop_nulls(&mut self) {
        match self {
            Self::List(items) => items.iter_mut().for_each(Self::drop_nulls),
            Self::Object(fields) => fields.retain(|_, field| {
                if matches!(field, Self::List(_) | Self::Object(_)) {
                    field.drop_nulls();
                }
                !matches!(field, Self::Null)
            }),
            _ => {}
        }
    }
}

impl<'a> FromIterator<(&'a str, Self)> for Tree<'a> {
    fn from_iter<I: IntoIterator<Item = (&'a str, Self)>>(members: I) -> Self {
        Self::Object(Fields::sorted(members.into_iter().map(|(key, field)| (key.into(), field)).collect()))
    }
}

impl Index<&str> for Tree<'_> {
    type Output = Self;

    /// Null if there is no such member.
    #[inline]
    fn index(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(&Tree::Null)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_makes_the_objects_on_its_way_and_a_copy_outlives_the_text() {
        let text = String::from(r#"{"z":[1,"é\n",null],"spec":"none"}"#);
        let mut tree = Tree::parse(&text).unwrap();
        *tree.entry(["spec", "template", "spec"]) = true.into();
        assert_eq!(tree.entry(["z"]).items().len(), 3);
        let copy = tree.to_static();
        drop(tree);
        drop(text);
        assert_eq!(copy.to_json(), r#"{"spec":{"template":{"spec":true}},"z":[1,"é\n",null]}"#);
    }
}
