//! Calls into the function libraries of `cel` and `kube-cel`.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, Expr};
use cel::objects::{Key, OptionalValue};
use cel::{Context, ExecutionError, IdedExpr};
use kube_cel::KubeCelExt;

use super::value::{Budget, Entries, Fault, Outcome, Value, error, no_overload};

static FUNCTIONS: LazyLock<Context<'static>> = LazyLock::new(|| Context::default().with_all());

/// The functions that compare each item with each other one.
const QUADRATIC: [&str; 4] = ["distinct", "sets.contains", "sets.equivalent", "sets.intersects"];

/// One function, applied to names that stand for its operands.
#[derive(Debug)]
pub(super) struct LibraryCall {
    call: IdedExpr,
    operands: Vec<String>,
    quadratic: bool,
}

impl LibraryCall {
    /// None if the libraries have no function of that name.
    pub(super) fn new(name: &str, method: bool, operands: usize) -> Option<Self> {
        let call = Self::unchecked(name, method, operands);
        let tried = call.apply(vec![cel::Value::Null; operands]);
        (!matches!(tried, Some(Err(ExecutionError::UndeclaredReference(_))))).then_some(call)
    }

    pub(super) fn unchecked(name: &str, method: bool, operands: usize) -> Self {
        let node = |expr| IdedExpr { id: 0, expr };
        let operands: Vec<_> = (0..operands).map(|place| place.to_string()).collect();
        let mut names = operands.iter().map(|operand| node(Expr::Ident(operand.clone())));
        let target = if method { names.next().map(Box::new) } else { None };
        let call = node(Expr::Call(CallExpr { func_name: name.to_owned(), target, args: names.collect() }));
        Self { call, operands, quadratic: QUADRATIC.contains(&name) }
    }

    pub(super) fn call<'a>(&self, operands: &[Value<'a>], budget: &mut Budget) -> Outcome<'a> {
        if let (true, Some(Value::List(a)), Some(Value::List(b))) = (self.quadratic, operands.first(), operands.last())
        {
            budget.spend(a.len().saturating_mul(b.len()))?;
        }
        let operands = operands.iter().map(|operand| export(operand, budget)).collect::<Result<_, _>>()?;
        match self.apply(operands).ok_or(Fault::Unknown)? {
            Ok(result) => import(result, budget),
            Err(ExecutionError::FunctionError { function, message }) => error(format!("{function}: {message}")),
            Err(_) => no_overload(),
        }
    }

    /// None if the function panicked. Operands come from objects that anyone may have written, so that must not end a
    /// stream.
    fn apply(&self, operands: Vec<cel::Value>) -> Option<cel::ResolveResult> {
        let mut scope = FUNCTIONS.new_inner_scope();
        for (name, operand) in self.operands.iter().zip(operands) {
            scope.add_variable_from_value(name, operand);
        }
        catch_unwind(AssertUnwindSafe(|| scope.resolve(&self.call))).ok()
    }
}

fn export(value: &Value<'_>, budget: &mut Budget) -> Result<cel::Value, Fault> {
    budget.spend(1)?;
    Ok(match value {
        Value::Null => cel::Value::Null,
        Value::Bool(truth) => cel::Value::Bool(*truth),
        Value::Int(number) => cel::Value::Int(*number),
        Value::Uint(number) => cel::Value::UInt(*number),
        Value::Double(number) => cel::Value::Float(*number),
        Value::String(text) | Value::Type(text) => {
            budget.spend_on_text(text.len())?;
            (&**text).into()
        }
        Value::Redacted(_) => return Err(Fault::Unknown),
        Value::List(list) => {
            cel::Value::List(Arc::new(list.iter().map(|item| export(&item?, budget)).collect::<Result<_, _>>()?))
        }
        Value::Map(entries) => {
            let mut map = HashMap::<Key, cel::Value>::new();
            for (key, value) in entries.iter() {
                map.insert(export(&key, budget)?.try_into().or_else(|_| no_overload())?, export(&value?, budget)?);
            }
            map.into()
        }
        Value::Optional(None) => cel::Value::Opaque(Arc::new(OptionalValue::none())),
        Value::Optional(Some(value)) => cel::Value::Opaque(Arc::new(OptionalValue::of(export(value, budget)?))),
        Value::Library(value) => {
            budget.spend_on_text(if let cel::Value::Bytes(bytes) = value { bytes.len() } else { 0 })?;
            value.clone()
        }
    })
}

fn import<'a>(value: cel::Value, budget: &mut Budget) -> Outcome<'a> {
    budget.spend(1)?;
    if let cel::Value::Opaque(opaque) = &value
        && let Some(optional) = opaque.downcast_ref::<OptionalValue>()
    {
        return Ok(Value::optional(optional.value().map(|value| import(value.clone(), budget)).transpose()?));
    }
    Ok(match value {
        cel::Value::Null => Value::Null,
        cel::Value::Bool(truth) => Value::Bool(truth),
        cel::Value::Int(number) => Value::Int(number),
        cel::Value::UInt(number) => Value::Uint(number),
        cel::Value::Float(number) => Value::Double(number),
        cel::Value::String(text) => {
            budget.spend_on_text(text.len())?;
            Value::text(Arc::unwrap_or_clone(text))
        }
        cel::Value::List(items) => {
            Value::list(items.iter().map(|item| import(item.clone(), budget)).collect::<Result<Vec<_>, _>>()?)
        }
        cel::Value::Map(map) => {
            // Sorted, so that a message that lists them is the same in every run.
            let mut entries: Vec<_> = map.map.iter().collect();
            entries.sort_by_key(|(key, _)| *key);
            let entry =
                |(key, value): (&Key, &cel::Value)| Ok((import(key.into(), budget)?, import(value.clone(), budget)?));
            Value::Map(Entries::Built(entries.into_iter().map(entry).collect::<Result<_, Fault>>()?))
        }
        cel::Value::Timestamp(time) => Value::Library(cel::Value::Timestamp(time.to_utc().fixed_offset())),
        other => Value::Library(other),
    })
}
