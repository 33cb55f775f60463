//! The operators, and the functions that the libraries lack, get wrong, or could not apply to a partly known value.

use std::ops::RangeInclusive;

use podtrail_kube::Quantity;

use super::library::LibraryCall;
use super::pattern;
use super::value::{Budget, Fault, Outcome, REDACTED, Value, any, error, known_ends, no_overload};

/// A function of its operands, of which a method's receiver is the first.
pub(super) type Builtin = for<'a> fn(&[Value<'a>], &mut Budget) -> Outcome<'a>;

/// Each with its name in the syntax tree, and the number of operands that it takes.
static BUILTINS: &[(&str, RangeInclusive<usize>, Builtin)] = &[
    ("!_", 1..=1, |v, _| Ok(Value::Bool(!v[0].as_bool()?))),
    ("-_", 1..=1, negate),
    ("_==_", 2..=2, |v, budget| v[0].equals(&v[1], budget).map(Value::Bool)),
    ("_!=_", 2..=2, |v, budget| Ok(Value::Bool(!v[0].equals(&v[1], budget)?))),
    ("_<_", 2..=2, |v, _| Ok(Value::Bool(v[0].compare(&v[1])?.is_lt()))),
    ("_<=_", 2..=2, |v, _| Ok(Value::Bool(v[0].compare(&v[1])?.is_le()))),
    ("_>_", 2..=2, |v, _| Ok(Value::Bool(v[0].compare(&v[1])?.is_gt()))),
    ("_>=_", 2..=2, |v, _| Ok(Value::Bool(v[0].compare(&v[1])?.is_ge()))),
    ("_+_", 2..=2, add),
    ("_-_", 2..=2, |v, budget| arithmetic(v, budget, "_-_", i128::checked_sub, |a, b| Some(a - b))),
    ("_*_", 2..=2, |v, budget| arithmetic(v, budget, "_*_", i128::checked_mul, |a, b| Some(a * b))),
    ("_/_", 2..=2, |v, budget| arithmetic(v, budget, "_/_", i128::checked_div, |a, b| Some(a / b))),
    ("_%_", 2..=2, |v, budget| arithmetic(v, budget, "_%_", i128::checked_rem, |_, _| None)),
    ("@in", 2..=2, is_in),
    ("size", 1..=1, size),
    ("contains", 2..=2, contains),
    ("startsWith", 2..=2, |v, _| has_end(v, |text, part| text.starts_with(part), |ends| ends.0)),
    ("endsWith", 2..=2, |v, _| has_end(v, |text, part| text.ends_with(part), |ends| ends.1)),
    ("matches", 2..=2, |v, budget| Ok(Value::Bool(regex(v, budget)?.is_match(v[0].as_str()?)))),
    ("find", 2..=2, |v, budget| Ok(Value::text(regex(v, budget)?.find(v[0].as_str()?).map_or("", |m| m.as_str())))),
    ("findAll", 2..=3, find_all),
    ("split", 2..=3, split),
    ("replace", 3..=4, replace),
    ("flatten", 1..=2, flatten),
    ("lists.range", 1..=1, range),
    ("string", 1..=1, string),
    ("bool", 1..=1, boolean),
    ("dyn", 1..=1, |v, _| Ok(v[0].clone())),
    ("type", 1..=1, |v, _| Ok(Value::Type(v[0].type_name()))),
    ("isQuantity", 1..=1, |v, _| Ok(Value::Bool(parse_quantity(v[0].as_str()?).is_some()))),
    ("quantity", 1..=1, quantity),
    ("optional.none", 0..=0, |_, _| Ok(Value::Optional(None))),
    ("optional.of", 1..=1, |v, _| Ok(Value::optional(Some(v[0].clone())))),
    ("optional.ofNonZeroValue", 1..=1, |v, _| Ok(Value::optional((!is_zero(&v[0])?).then(|| v[0].clone())))),
    ("optional.unwrap", 1..=1, unwrap),
    ("unwrapOpt", 1..=1, unwrap),
    ("hasValue", 1..=1, |v, _| Ok(Value::Bool(v[0].as_optional()?.is_some()))),
    ("value", 1..=1, |v, _| v[0].as_optional()?.cloned().map_or_else(|| error("optional.none() dereference"), Ok)),
];

pub(super) fn find(name: &str, operands: usize) -> Option<Builtin> {
    BUILTINS.iter().find(|(known, takes, _)| *known == name && takes.contains(&operands)).map(|entry| entry.2)
}

pub(super) fn has(name: &str) -> bool {
    BUILTINS.iter().any(|(known, ..)| *known == name)
}

fn from_library<'a>(name: &str, operands: &[Value<'a>], budget: &mut Budget) -> Outcome<'a> {
    LibraryCall::unchecked(name, false, operands.len()).call(operands, budget)
}

fn negate<'a>(operands: &[Value<'a>], _: &mut Budget) -> Outcome<'a> {
    match operands[0] {
        Value::Int(number) => number.checked_neg().map_or_else(|| error("integer overflow"), |n| Ok(Value::Int(n))),
        Value::Double(number) => Ok(Value::Double(-number)),
        _ => no_overload(),
    }
}

/// Unlike comparisons, arithmetic never mixes the types of numbers.
fn arithmetic<'a>(
    operands: &[Value<'a>],
    budget: &mut Budget,
    operator: &str,
    whole: fn(i128, i128) -> Option<i128>,
    double: fn(f64, f64) -> Option<f64>,
) -> Outcome<'a> {
    let result = match *operands {
        [Value::Int(a), Value::Int(b)] => whole(a.into(), b.into()).and_then(|n| n.try_into().ok()).map(Value::Int),
        [Value::Uint(a), Value::Uint(b)] => whole(a.into(), b.into()).and_then(|n| n.try_into().ok()).map(Value::Uint),
        [Value::Double(a), Value::Double(b)] => return double(a, b).map_or_else(no_overload, |n| Ok(Value::Double(n))),
        [Value::Library(_), Value::Library(_)] => return from_library(operator, operands, budget),
        _ => return no_overload(),
    };
    result.map_or_else(|| error("integer overflow or division by zero"), Ok)
}

fn add<'a>(operands: &[Value<'a>], budget: &mut Budget) -> Outcome<'a> {
    match operands {
        [Value::String(a) | Value::Redacted(a), Value::String(b) | Value::Redacted(b)] => {
            budget.spend_on_text(a.len() + b.len())?;
            let joined = [&**a, &**b].concat().into();
            let known = operands.iter().all(|operand| matches!(operand, Value::String(_)));
            Ok(if known { Value::String(joined) } else { Value::Redacted(joined) })
        }
        [first @ Value::List(_), Value::List(b)] if b.len() == 0 => Ok(first.clone()),
        [Value::List(a), Value::List(b)] => {
            budget.spend(a.len() + b.len())?;
            Ok(Value::list(a.iter().chain(b.iter()).collect::<Result<Vec<_>, _>>()?))
        }
        _ => arithmetic(operands, budget, "_+_", i128::checked_add, |a, b| Some(a + b)),
    }
}

fn is_in<'a>(operands: &[Value<'a>], budget: &mut Budget) -> Outcome<'a> {
    match &operands[1] {
        Value::List(list) => any(list.iter().map(|item| item?.equals(&operands[0], budget))).map(Value::Bool),
        Value::Map(entries) => Ok(Value::Bool(entries.get(&operands[0], budget)?.is_some())),
        _ => no_overload(),
    }
}

fn size<'a>(operands: &[Value<'a>], budget: &mut Budget) -> Outcome<'a> {
    let (size, scanned) = match &operands[0] {
        Value::List(list) => (list.len(), 0),
        Value::Library(cel::Value::Bytes(bytes)) => (bytes.len(), 0),
        Value::Map(entries) => entries.len().map(|size| (size, size))?,
        other => other.as_str().map(|text| (text.chars().count(), text.len()))?,
    };
    budget.spend_on_text(scanned)?;
    Ok(Value::Int(size as i64))
}

fn contains<'a>(operands: &[Value<'a>], budget: &mut Budget) -> Outcome<'a> {
    let part = operands[1].as_str()?;
    if let Value::Redacted(partial) = &operands[0]
        && partial.split(REDACTED).any(|known| known.contains(part))
    {
        return Ok(Value::Bool(true));
    }
    let text = operands[0].as_str()?;
    budget.spend_on_text(text.len())?;
    Ok(Value::Bool(text.contains(part)))
}

fn has_end<'a>(
    operands: &[Value<'a>],
    has: fn(&str, &str) -> bool,
    end: for<'t> fn((&'t str, &'t str)) -> &'t str,
) -> Outcome<'a> {
    let part = operands[1].as_str()?;
    let text = match &operands[0] {
        // The known end decides, unless the part goes on beyond it.
        Value::Redacted(partial) => Some(end(known_ends(partial))).filter(|known| !has(part, known) || part == *known),
        other => Some(other.as_str()?),
    };
    Ok(Value::Bool(has(text.ok_or(Fault::Unknown)?, part)))
}

fn regex(operands: &[Value<'_>], budget: &mut Budget) -> Result<std::sync::Arc<regex::Regex>, Fault> {
    let (text, pattern) = (operands[0].as_str()?, operands[1].as_str()?);
    budget.spend((text.len() / 10 + 1) * (pattern.len() / 4 + 1))?;
    pattern::compiled(pattern).map_or_else(|| error("error parsing regexp"), Ok)
}

/// An optional count, where a negative one means no limit.
fn limit(count: Option<&Value<'_>>) -> Result<usize, Fault> {
    match count {
        None => Ok(usize::MAX),
        Some(Value::Int(count)) => Ok(usize::try_from(*count).unwrap_or(usize::MAX)),
        Some(_) => no_overload(),
    }
}

fn texts<'a, 't>(parts: impl Iterator<Item = &'t str>, budget: &mut Budget) -> Outcome<'a> {
    let parts = parts.map(|part| budget.spend(1 + part.len() / 10).map(|()| Value::text(part)));
    Ok(Value::list(parts.collect::<Result<Vec<_>, _>>()?))
}

fn find_all<'a>(operands: &[Value<'a>], budget: &mut Budget) -> Outcome<'a> {
    let regex = regex(operands, budget)?;
    texts(regex.find_iter(operands[0].as_str()?).take(limit(operands.get(2))?).map(|found| found.as_str()), budget)
}

fn split<'a>(operands: &[Value<'a>], budget: &mut Budget) -> Outcome<'a> {
    let (text, separator, most) = (operands[0].as_str()?, operands[1].as_str()?, limit(operands.get(2))?);
    if !separator.is_empty() {
        return texts(text.splitn(most, separator), budget);
    }
    // Go splits between characters, and not also at both ends.
    let parts = text.char_indices().take(most).enumerate().map(|(count, (start, character))| {
        if count + 1 == most { &text[start..] } else { &text[start..start + character.len_utf8()] }
    });
    texts(parts, budget)
}

fn replace<'a>(operands: &[Value<'a>], budget: &mut Budget) -> Outcome<'a> {
    let (text, old, new) = (operands[0].as_str()?, operands[1].as_str()?, operands[2].as_str()?);
    let count = text.matches(old).take(limit(operands.get(3))?).count();
    budget.spend_on_text(text.len().saturating_add(count.saturating_mul(new.len())))?;
    Ok(Value::text(text.replacen(old, new, count)))
}

fn flatten<'a>(operands: &[Value<'a>], budget: &mut Budget) -> Outcome<'a> {
    let (Value::List(list), &Value::Int(depth @ 0..)) = (&operands[0], operands.get(1).unwrap_or(&Value::Int(1)))
    else {
        return no_overload();
    };
    let mut items = list.iter().collect::<Result<Vec<_>, _>>()?;
    for _ in 0..depth {
        if !items.iter().any(|item| matches!(item, Value::List(_))) {
            break;
        }
        for item in std::mem::take(&mut items) {
            let inner = if let Value::List(inner) = &item { inner.iter().collect() } else { Ok(vec![item]) }?;
            budget.spend(1 + inner.len())?;
            items.extend(inner);
        }
    }
    Ok(Value::list(items))
}

fn range<'a>(operands: &[Value<'a>], budget: &mut Budget) -> Outcome<'a> {
    let Value::Int(end) = operands[0] else { return no_overload() };
    budget.spend(usize::try_from(end).unwrap_or(0))?;
    Ok(Value::list((0..end).map(Value::Int)))
}

fn string<'a>(operands: &[Value<'a>], budget: &mut Budget) -> Outcome<'a> {
    match &operands[0] {
        text @ (Value::String(_) | Value::Redacted(_)) => Ok(text.clone()),
        Value::Bool(truth) => Ok(Value::text(truth.to_string())),
        Value::Library(cel::Value::Duration(span)) => Ok(Value::text(format!("{}s", span.as_seconds_f64()))),
        Value::Library(cel::Value::Timestamp(time)) => Ok(Value::text(time.to_rfc3339().replace("+00:00", "Z"))),
        _ => from_library("string", operands, budget),
    }
}

fn boolean<'a>(operands: &[Value<'a>], _: &mut Budget) -> Outcome<'a> {
    if let Value::Bool(truth) = operands[0] {
        return Ok(Value::Bool(truth));
    }
    match operands[0].as_str()? {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Ok(Value::Bool(true)),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Ok(Value::Bool(false)),
        _ => error("type conversion error from 'string' to 'bool'"),
    }
}

fn parse_quantity(text: &str) -> Option<Quantity> {
    text.parse().ok().filter(|_| text == text.trim())
}

/// The library gets the canonical form, since it neither rounds nor bounds an exponent, and overflows on `1e99`.
fn quantity<'a>(operands: &[Value<'a>], budget: &mut Budget) -> Outcome<'a> {
    let Some(quantity) = parse_quantity(operands[0].as_str()?) else { return error("not a quantity") };
    from_library("quantity", &[Value::text(quantity.to_string())], budget)
}

fn is_zero(value: &Value<'_>) -> Result<bool, Fault> {
    Ok(match value {
        Value::Null | Value::Bool(false) | Value::Int(0) | Value::Uint(0) | Value::Optional(None) => true,
        Value::Double(number) => *number == 0.0,
        Value::String(text) => text.is_empty(),
        Value::List(list) => list.len() == 0,
        Value::Map(entries) => entries.len()? == 0,
        Value::Library(other) => other.is_zero(),
        _ => false,
    })
}

fn unwrap<'a>(operands: &[Value<'a>], budget: &mut Budget) -> Outcome<'a> {
    let Value::List(list) = &operands[0] else { return no_overload() };
    budget.spend(list.len())?;
    let held = list.iter().map(|item| Ok(item?.as_optional()?.cloned())).filter_map(Result::transpose);
    Ok(Value::list(held.collect::<Result<Vec<_>, Fault>>()?))
}
