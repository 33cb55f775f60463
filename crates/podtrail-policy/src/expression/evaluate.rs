//! Walks a compiled expression.

use std::mem;

use super::compile::Declarations;
use super::tree::{Comprehension, Expression, Fold, Input, Node, OptionalOperation, Selection};
use super::value::{Budget, Entries, Fault, Outcome, Value, any, error, no_overload};

/// Evaluates a policy's expressions for one request and one parameter object. Each variable is worked out at most once.
pub(crate) struct Evaluator<'a, 'i> {
    declared: &'a Declarations,
    inputs: &'i dyn Fn(Input) -> Outcome<'a>,
    variables: Vec<Option<Outcome<'a>>>,
    locals: Vec<Value<'a>>,
    /// The operands of the calls in hand, innermost last.
    operands: Vec<Value<'a>>,
    budget: Budget,
}

impl<'a, 'i> Evaluator<'a, 'i> {
    pub(crate) fn new(declared: &'a Declarations, inputs: &'i dyn Fn(Input) -> Outcome<'a>) -> Self {
        let variables = vec![None; declared.variables.len()];
        Self { declared, inputs, variables, locals: Vec::new(), operands: Vec::new(), budget: Budget::FULL }
    }

    pub(crate) fn evaluate(&mut self, expression: &'a Expression) -> Outcome<'a> {
        self.budget = Budget::FULL;
        self.node(&expression.root)
    }

    fn node(&mut self, node: &'a Node) -> Outcome<'a> {
        match node {
            Node::Constant(value) => Ok(value.clone()),
            Node::Text(text) => Ok(Value::String(text.into())),
            Node::Input(input) => (self.inputs)(*input),
            Node::Variable(place) => self.variable(*place),
            Node::Local(place) => copy(&self.locals[*place], &mut self.budget),
            Node::Unknown => Err(Fault::Unknown),
            Node::Select(selection, operands) => self.select(*selection, operands),
            Node::List(items) => self.list(items),
            Node::Map(entries) => self.map(entries),
            Node::Logic(decisive, operands) => {
                let decided = any(operands.iter().map(|operand| Ok(self.test(operand)? == *decisive)))?;
                Ok(Value::Bool(decided == *decisive))
            }
            Node::Conditional(operands) => {
                let [test, yes, no] = &**operands;
                if self.test(test)? { self.node(yes) } else { self.node(no) }
            }
            Node::OnOptional(operation, operands) => self.on_optional(*operation, operands),
            Node::Comprehension(comprehension) => self.comprehension(comprehension),
            Node::Builtin(builtin, operands) => self.call(operands, *builtin),
            Node::Library(call, operands) => self.call(operands, |values, budget| call.call(values, budget)),
        }
    }

    fn test(&mut self, node: &'a Node) -> Result<bool, Fault> {
        self.node(node)?.as_bool()
    }

    fn variable(&mut self, place: usize) -> Outcome<'a> {
        if self.variables[place].is_none() {
            let outer = mem::take(&mut self.locals);
            self.variables[place] = Some(self.node(&self.declared.variables[place].1.root));
            self.locals = outer;
        }
        match &self.variables[place] {
            Some(Ok(value)) => copy(value, &mut self.budget),
            failed => failed.clone().unwrap_or(Err(Fault::Unknown)),
        }
    }

    fn call(
        &mut self,
        operands: &'a [Node],
        function: impl FnOnce(&[Value<'a>], &mut Budget) -> Outcome<'a>,
    ) -> Outcome<'a> {
        self.budget.spend(1)?;
        let start = self.operands.len();
        let evaluated =
            operands.iter().try_for_each(|operand| self.node(operand).map(|value| self.operands.push(value)));
        let result = evaluated.and_then(|()| function(&self.operands[start..], &mut self.budget));
        self.operands.truncate(start);
        result
    }

    fn select(&mut self, selection: Selection, [of, key]: &'a [Node; 2]) -> Outcome<'a> {
        self.budget.spend(1)?;
        let (of, key) = (self.node(of)?, self.node(key)?);
        // Once a chain of selections is optional, the rest of it is too.
        let (found, optional) = match &of {
            Value::Optional(None) => (None, true),
            Value::Optional(Some(inner)) => (inner.get(&key, &mut self.budget)?, true),
            _ => (of.get(&key, &mut self.budget)?, selection == Selection::Optional),
        };
        match (found, key) {
            (found, _) if selection == Selection::Presence => Ok(Value::Bool(found.is_some())),
            (found, _) if optional => Ok(Value::optional(found)),
            (Some(value), _) => Ok(value),
            (None, Value::String(key)) => error(format!("no such key: {key}")),
            (None, Value::Int(index)) => error(format!("index out of bounds: {index}")),
            (None, _) => error("no such key"),
        }
    }

    /// The value, or if it is marked with `?` what the optional holds.
    fn element(&mut self, node: &'a Node, optional: bool) -> Result<Option<Value<'a>>, Fault> {
        self.budget.spend(1)?;
        let value = self.node(node)?;
        Ok(if optional { value.as_optional()?.cloned() } else { Some(value) })
    }

    fn list(&mut self, items: &'a [(Node, bool)]) -> Outcome<'a> {
        let items = items.iter().filter_map(|(item, optional)| self.element(item, *optional).transpose());
        Ok(Value::list(items.collect::<Result<Vec<_>, _>>()?))
    }

    fn map(&mut self, entries: &'a [(Node, Node, bool)]) -> Outcome<'a> {
        let mut built = Vec::with_capacity(entries.len());
        for (key, value, optional) in entries {
            let key = self.node(key)?;
            built.extend(self.element(value, *optional)?.map(|value| (key, value)));
        }
        Ok(Value::Map(Entries::Built(built.into())))
    }

    fn on_optional(&mut self, operation: OptionalOperation, [optional, other]: &'a [Node; 2]) -> Outcome<'a> {
        let optional = self.node(optional)?;
        match (operation, optional.as_optional()?.cloned()) {
            (OptionalOperation::Or | OptionalOperation::OrValue, None) => self.node(other),
            (OptionalOperation::OrValue, Some(value)) => Ok(value),
            (OptionalOperation::Or, Some(_)) | (_, None) => Ok(optional),
            (OptionalOperation::FlatMap, Some(value)) => self.with([value], |this| this.node(other)),
            (OptionalOperation::Map, Some(value)) => {
                Ok(Value::optional(Some(self.with([value], |this| this.node(other))?)))
            }
        }
    }

    fn with<T>(&mut self, values: impl IntoIterator<Item = Value<'a>>, run: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.locals.len();
        self.locals.extend(values);
        let result = run(self);
        self.locals.truncate(outer);
        result
    }

    fn comprehension(&mut self, comprehension: &'a Comprehension) -> Outcome<'a> {
        match self.node(&comprehension.range)? {
            Value::List(list) => self.fold(comprehension, (0..).map(Value::Int).zip(list.iter()), false),
            Value::Map(entries) => self.fold(comprehension, entries.iter(), true),
            _ => no_overload(),
        }
    }

    fn fold(
        &mut self,
        comprehension: &'a Comprehension,
        entries: impl Iterator<Item = (Value<'a>, Outcome<'a>)>,
        of_map: bool,
    ) -> Outcome<'a> {
        let Comprehension { fold, two_names, filter, body, .. } = comprehension;
        // For each entry that passes the filter: its key, its value, and the body's value.
        let mut step = |key: Value<'a>, value: Outcome<'a>| {
            self.budget.spend(1)?;
            let value = value?;
            let names = [(*two_names || of_map).then(|| key.clone()), (*two_names || !of_map).then(|| value.clone())];
            self.with(names.into_iter().flatten(), |this| match filter {
                Some(filter) if !this.test(filter)? => Ok(None),
                _ => Ok(Some((key, value, this.node(body)?))),
            })
        };
        let steps = entries.filter_map(|(key, value)| step(key, value).transpose());
        if let Fold::All | Fold::Exists = fold {
            let decisive = *fold == Fold::Exists;
            let decided = any(steps.map(|step: Result<_, Fault>| Ok(step?.2.as_bool()? == decisive)))?;
            return Ok(Value::Bool(decided == decisive));
        }
        let mut steps = steps.collect::<Result<Vec<_>, Fault>>()?;
        match fold {
            Fold::ExistsOne => {
                let count = steps.iter().try_fold(0, |count, step| Ok(count + usize::from(step.2.as_bool()?)))?;
                Ok(Value::Bool(count == 1))
            }
            Fold::Map => Ok(Value::Map(Entries::Built(steps.into_iter().map(|(key, _, new)| (key, new)).collect()))),
            Fold::MapEntries => self.merge(steps.into_iter().map(|step| step.2)),
            Fold::SortBy => {
                // Keys of one type that each compare with the first have a total order.
                for step in &steps {
                    step.2.compare(&steps[0].2)?;
                    if step.2.type_name() != steps[0].2.type_name() {
                        return no_overload();
                    }
                }
                steps.sort_by(|a, b| a.2.compare(&b.2).unwrap_or(std::cmp::Ordering::Equal));
                Ok(Value::list(steps.into_iter().map(|step| step.1)))
            }
            Fold::List | Fold::All | Fold::Exists => Ok(Value::list(steps.into_iter().map(|step| step.2))),
        }
    }

    fn merge(&mut self, maps: impl Iterator<Item = Value<'a>>) -> Outcome<'a> {
        let mut merged: Vec<(Value<'a>, Value<'a>)> = Vec::new();
        for map in maps {
            let Value::Map(entries) = map else { return no_overload() };
            for (key, value) in entries.iter() {
                if any(merged.iter().map(|(known, _)| known.equals(&key, &mut self.budget)))? {
                    return error("insert failed: the key already exists");
                }
                merged.push((key, value?));
            }
        }
        Ok(Value::Map(Entries::Built(merged.into())))
    }
}

/// A copy of a named value. Only a string that was built has a cost.
fn copy<'a>(value: &Value<'a>, budget: &mut Budget) -> Outcome<'a> {
    if let Value::String(std::borrow::Cow::Owned(text)) | Value::Redacted(std::borrow::Cow::Owned(text)) = value {
        budget.spend_on_text(text.len())?;
    }
    Ok(value.clone())
}
