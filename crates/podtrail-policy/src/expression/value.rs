//! CEL's values, which borrow from the JSON that they come from.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use podtrail_kube::{Fields, Tree};

/// In a partly known object, what stands in a string for a part that was removed.
pub const REDACTED: &str = "[redacted]";
/// In a partly known object, the value of a field of which nothing is known, not even whether it is there.
pub const UNKNOWN: &str = "\0unknown";

/// The API server's limit for one expression. The units here are close to its own, but not the same.
const COST_LIMIT: usize = 1_000_000;

/// Why an expression has no value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fault {
    /// The server would have failed too.
    Error(String),
    /// It depends on something that is not known.
    Unknown,
    /// It reached the cost limit.
    TooCostly,
}

pub(crate) type Outcome<'a> = Result<Value<'a>, Fault>;

pub(super) fn error<T>(message: impl Into<String>) -> Result<T, Fault> {
    Err(Fault::Error(message.into()))
}

pub(super) fn no_overload<T>() -> Result<T, Fault> {
    error("no such overload")
}

/// What an expression may still spend.
pub(super) struct Budget(usize);

impl Budget {
    pub(super) const FULL: Self = Self(COST_LIMIT);

    pub(super) fn spend(&mut self, cost: usize) -> Result<(), Fault> {
        self.0 = self.0.saturating_sub(cost);
        if self.0 == 0 { Err(Fault::TooCostly) } else { Ok(()) }
    }

    pub(super) fn spend_on_text(&mut self, bytes: usize) -> Result<(), Fault> {
        self.spend(bytes / 10)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Cow<'a, str>),
    /// A string in which each [`REDACTED`] stands for at least one character.
    Redacted(Cow<'a, str>),
    List(List<'a>),
    Map(Entries<'a>),
    Optional(Option<Arc<Self>>),
    Type(Cow<'a, str>),
    /// Bytes, a duration, a timestamp, or one of Kubernetes' types, such as a quantity.
    Library(cel::Value),
}

#[derive(Clone, Debug)]
pub(crate) enum List<'a> {
    Json { items: &'a [Tree<'a>], partial: bool },
    Built(Arc<[Value<'a>]>),
}

#[derive(Clone, Debug)]
pub(crate) enum Entries<'a> {
    Json { fields: &'a Fields<'a>, partial: bool },
    Built(Arc<[(Value<'a>, Value<'a>)]>),
}

/// Whether any of the answers is yes. One that is not known matters only if none is.
pub(super) fn any(answers: impl Iterator<Item = Result<bool, Fault>>) -> Result<bool, Fault> {
    let mut result = Ok(false);
    for answer in answers {
        match answer {
            Ok(true) | Err(Fault::TooCostly) => return answer,
            Ok(false) => {}
            Err(Fault::Error(_)) if result.is_err() => {}
            Err(_) => result = answer,
        }
    }
    result
}

impl<'a> Value<'a> {
    /// [`REDACTED`] and [`UNKNOWN`] have their meaning only if the JSON is `partial`.
    pub(crate) fn read(json: &'a Tree<'a>, partial: bool) -> Outcome<'a> {
        Ok(match json {
            Tree::Null => Self::Null,
            Tree::Flag(truth) => Self::Bool(*truth),
            Tree::Number(number) => {
                number.as_i64().map_or_else(|| Self::Double(number.as_f64().unwrap_or(f64::NAN)), Self::Int)
            }
            Tree::Text(text) if partial && text == UNKNOWN => return Err(Fault::Unknown),
            Tree::Text(text) if partial && text.contains(REDACTED) => Self::Redacted(Cow::Borrowed(text)),
            Tree::Text(text) => Self::String(Cow::Borrowed(text)),
            Tree::List(items) => Self::List(List::Json { items, partial }),
            Tree::Object(fields) => Self::Map(Entries::Json { fields, partial }),
        })
    }

    pub(super) fn text(text: impl Into<String>) -> Self {
        Self::String(text.into().into())
    }

    pub(super) fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::List(List::Built(items.into_iter().collect()))
    }

    pub(super) fn optional(value: Option<Self>) -> Self {
        Self::Optional(value.map(Arc::new))
    }

    pub(crate) fn as_bool(&self) -> Result<bool, Fault> {
        if let Self::Bool(truth) = self { Ok(*truth) } else { no_overload() }
    }

    pub(super) fn as_str(&self) -> Result<&str, Fault> {
        match self {
            Self::String(text) => Ok(text),
            Self::Redacted(_) => Err(Fault::Unknown),
            _ => no_overload(),
        }
    }

    pub(super) fn as_optional(&self) -> Result<Option<&Self>, Fault> {
        if let Self::Optional(value) = self { Ok(value.as_deref()) } else { no_overload() }
    }

    /// The field or item, if there is one.
    pub(super) fn get(&self, key: &Self, budget: &mut Budget) -> Result<Option<Self>, Fault> {
        match (self, key) {
            (Self::Map(entries), _) => entries.get(key, budget),
            (Self::List(list), _) => {
                let index = match *key {
                    Self::Int(index) => usize::try_from(index).ok(),
                    Self::Uint(index) => usize::try_from(index).ok(),
                    Self::Double(index) if index.fract() == 0.0 => (index >= 0.0).then_some(index as usize),
                    _ => return error("unsupported index type in list"),
                };
                index.filter(|index| *index < list.len()).map(|index| list.at(index)).transpose()
            }
            _ => Ok(None),
        }
    }

    pub(super) fn equals(&self, other: &Self, budget: &mut Budget) -> Result<bool, Fault> {
        budget.spend(1)?;
        match (self, other) {
            (Self::Null, Self::Null) => Ok(true),
            (Self::String(a), Self::String(b)) | (Self::Type(a), Self::Type(b)) => Ok(a == b),
            (Self::Redacted(partial), Self::String(text)) | (Self::String(text), Self::Redacted(partial)) => {
                let (start, end) = known_ends(partial);
                let fits = text.len() > start.len() + end.len() && text.starts_with(start) && text.ends_with(end);
                if fits { Err(Fault::Unknown) } else { Ok(false) }
            }
            (Self::Redacted(_), Self::Redacted(_)) => Err(Fault::Unknown),
            (Self::List(a), Self::List(b)) if a.len() == b.len() => {
                Ok(!any(a.iter().zip(b.iter()).map(|(a, b)| Ok(!a?.equals(&b?, budget)?)))?)
            }
            (Self::Map(a), Self::Map(b)) => {
                let differ = any([(a, b), (b, a)].into_iter().enumerate().map(|(pass, (a, b))| {
                    any(a.iter().map(|(key, value)| match (value?, b.get(&key, budget)?) {
                        (_, None) => Ok(true),
                        (value, Some(other)) => Ok(pass == 0 && !value.equals(&other, budget)?),
                    }))
                }));
                Ok(!differ?)
            }
            (Self::Optional(Some(a)), Self::Optional(Some(b))) => a.equals(b, budget),
            (Self::Optional(None), Self::Optional(None)) => Ok(true),
            (Self::Library(a), Self::Library(b)) => Ok(a == b),
            _ => Ok(self.order_of_scalars(other) == Some(Ordering::Equal)),
        }
    }

    pub(super) fn compare(&self, other: &Self) -> Result<Ordering, Fault> {
        let order = match (self, other) {
            (Self::String(_) | Self::Redacted(_), _) => Some(self.as_str()?.cmp(other.as_str()?)),
            (Self::Library(cel::Value::Bytes(a)), Self::Library(cel::Value::Bytes(b))) => Some(a.cmp(b)),
            (Self::Library(a), Self::Library(b)) => a.partial_cmp(b),
            _ => self.order_of_scalars(other),
        };
        order.map_or_else(no_overload, Ok)
    }

    /// Numbers compare across their three types.
    fn order_of_scalars(&self, other: &Self) -> Option<Ordering> {
        let whole = |value: &Self| match *value {
            Self::Int(number) => Some(i128::from(number)),
            Self::Uint(number) => Some(i128::from(number)),
            _ => None,
        };
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => Some(a.cmp(b)),
            (Self::Double(a), Self::Double(b)) => a.partial_cmp(b),
            (Self::Double(a), _) => a.partial_cmp(&(whole(other)? as f64)),
            (_, Self::Double(b)) => (whole(self)? as f64).partial_cmp(b),
            _ => Some(whole(self)?.cmp(&whole(other)?)),
        }
    }

    pub(super) fn type_name(&self) -> Cow<'static, str> {
        Cow::Borrowed(match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::String(_) | Self::Redacted(_) => "string",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Optional(_) => "optional_type",
            Self::Type(_) => "type",
            Self::Library(cel::Value::Opaque(opaque)) => return opaque.runtime_type_name().to_owned().into(),
            Self::Library(other) => return other.type_of().to_string().into(),
        })
    }
}

/// What a redacted string is known to start and to end with.
pub(super) fn known_ends(partial: &str) -> (&str, &str) {
    (partial.split(REDACTED).next().unwrap_or_default(), partial.rsplit(REDACTED).next().unwrap_or_default())
}

impl<'a> List<'a> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Json { items, .. } => items.len(),
            Self::Built(items) => items.len(),
        }
    }

    fn at(&self, index: usize) -> Outcome<'a> {
        match self {
            Self::Json { items, partial } => Value::read(&items[index], *partial),
            Self::Built(items) => Ok(items[index].clone()),
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Outcome<'a>> {
        (0..self.len()).map(|index| self.at(index))
    }
}

impl<'a> Entries<'a> {
    pub(super) fn len(&self) -> Result<usize, Fault> {
        self.iter().try_fold(0, |count, (_, value)| value.map(|_| count + 1))
    }

    pub(super) fn get(&self, key: &Value<'a>, budget: &mut Budget) -> Result<Option<Value<'a>>, Fault> {
        match (self, key) {
            (Self::Json { fields, partial }, Value::String(key)) => {
                fields.get(key).map(|json| Value::read(json, *partial)).transpose()
            }
            (Self::Json { .. }, Value::Redacted(_)) => Err(Fault::Unknown),
            (Self::Json { .. }, _) => Ok(None),
            (Self::Built(entries), _) => {
                for (known, value) in entries.iter() {
                    if known.equals(key, budget)? {
                        return Ok(Some(value.clone()));
                    }
                }
                Ok(None)
            }
        }
    }

    pub(super) fn iter(&self) -> Box<dyn Iterator<Item = (Value<'a>, Outcome<'a>)> + '_> {
        match self {
            Self::Json { fields, partial } => {
                Box::new(fields.iter().map(|(key, json)| (Value::String(key.into()), Value::read(json, *partial))))
            }
            Self::Built(entries) => Box::new(entries.iter().map(|(key, value)| (key.clone(), Ok(value.clone())))),
        }
    }
}
