//! The syntax tree to one whose names and functions are resolved.

use std::thread;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, SelectExpr, operators};

use super::library::LibraryCall;
use super::syntax::{self, SyntaxError};
use super::tree::{Comprehension, Expression, Fold, Input, Node, OptionalOperation, Selection};
use super::value::Value;
use super::{builtins, pattern};

/// The API server's limit on nesting.
const MAX_DEPTH: usize = 250;
/// The parser recurses once for each operator of a chain, with large frames.
const STACK_BYTES: usize = 256 << 20;

const TYPES: [&str; 11] =
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "optional_type", "string", "type", "uint"];
/// The fields of `request` that only repeat what the object is.
const IDENTITY: [&str; 6] = ["kind", "name", "namespace", "requestKind", "requestResource", "resource"];
/// The methods of `authorizer` and of what it returns.
const AUTHORIZER: [&str; 14] = [
    "allowed",
    "check",
    "error",
    "errored",
    "fieldSelector",
    "group",
    "labelSelector",
    "name",
    "namespace",
    "path",
    "reason",
    "resource",
    "serviceAccount",
    "subresource",
];

/// Why the API server would not take an expression.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CompileError {
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    #[error("undeclared reference to '{0}'")]
    Undeclared(String),
    #[error("no function '{name}' takes {count} operands")]
    Function { name: String, count: usize },
    #[error("a macro's first arguments must be simple names")]
    Binding,
    #[error("{0:?} is not a regular expression")]
    Pattern(String),
    #[error("it nests more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("messages cannot be constructed")]
    Message,
}

type Compiled = Result<Node, CompileError>;

/// The names that a policy declares for its expressions.
#[derive(Debug, Default)]
pub(crate) struct Declarations {
    pub(crate) params: bool,
    pub(crate) variables: Vec<(String, Expression)>,
}

impl Declarations {
    pub(crate) fn compile(&self, source: &str) -> Result<Expression, CompileError> {
        let compile = || {
            let mut compiler =
                Compiler { declared: self, locals: Vec::new(), level: 0, depth: 0, reads_request: false };
            let root = compiler.node(&syntax::parse(source)?)?;
            Ok(Expression { root, depth: compiler.depth, reads_request: compiler.reads_request })
        };
        thread::scope(|scope| {
            let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, compile);
            thread.ok().and_then(|thread| thread.join().ok()).ok_or(SyntaxError::Parser)?
        })
    }
}

struct Compiler<'a> {
    declared: &'a Declarations,
    locals: Vec<String>,
    /// How deep the node in hand is, and the deepest so far.
    level: usize,
    depth: usize,
    reads_request: bool,
}

impl Compiler<'_> {
    fn node(&mut self, expr: &IdedExpr) -> Compiled {
        self.level += 1;
        self.reach(0)?;
        let node = match &expr.expr {
            Expr::Literal(literal) => Ok(constant(literal)),
            Expr::Ident(name) => self.name(name),
            Expr::Select(select) => self.select(select),
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(expanded) => self.expanded_macro(expanded),
            Expr::List(list) => {
                let items = list.elements.iter().enumerate();
                let items = items.map(|(index, item)| Ok((self.node(item)?, list.optional_indices.contains(&index))));
                items.collect::<Result<_, _>>().map(Node::List)
            }
            Expr::Map(map) => {
                let entries = map.entries.iter().map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) => {
                        Ok((self.node(&entry.key)?, self.node(&entry.value)?, entry.optional))
                    }
                    EntryExpr::StructField(_) => Err(CompileError::Message),
                });
                entries.collect::<Result<_, _>>().map(Node::Map)
            }
            Expr::Struct(_) | Expr::Unspecified => Err(CompileError::Message),
        };
        self.level -= 1;
        node
    }

    fn reach(&mut self, further: usize) -> Result<(), CompileError> {
        self.depth = self.depth.max(self.level + further);
        if self.depth > MAX_DEPTH { Err(CompileError::TooDeep) } else { Ok(()) }
    }

    fn name(&mut self, name: &str) -> Compiled {
        if let Some(place) = self.locals.iter().rposition(|local| local == name) {
            return Ok(Node::Local(place));
        }
        self.reads_request |= matches!(name, "oldObject" | "request" | "authorizer");
        Ok(match name {
            "object" => Node::Input(Input::Object),
            "oldObject" => Node::Input(Input::OldObject),
            "request" => Node::Input(Input::Request),
            "namespaceObject" => Node::Input(Input::NamespaceObject),
            "params" if self.declared.params => Node::Input(Input::Params),
            "authorizer" => Node::Unknown,
            _ if TYPES.contains(&name) => Node::Constant(Value::Type(name.to_owned().into())),
            _ => return Err(CompileError::Undeclared(name.to_owned())),
        })
    }

    /// The name that an expression consists of, unless a macro has bound it.
    fn global<'e>(&self, expr: &'e IdedExpr) -> Option<&'e str> {
        identifier(expr).ok().filter(|name| self.locals.iter().all(|local| local != name))
    }

    fn select(&mut self, SelectExpr { operand, field, test }: &SelectExpr) -> Compiled {
        self.field(operand, field, if *test { Selection::Presence } else { Selection::Required })
    }

    fn field(&mut self, operand: &IdedExpr, field: &str, selection: Selection) -> Compiled {
        let of = match self.global(operand) {
            Some("variables") => {
                let variable = self.variable(field)?;
                if selection == Selection::Required {
                    return Ok(variable);
                }
                Node::Map(vec![(Node::Text(field.to_owned()), variable, false)])
            }
            Some("request") if IDENTITY.contains(&field) => Node::Input(Input::Request),
            _ => self.node(operand)?,
        };
        Ok(Node::Select(selection, Box::new([of, Node::Text(field.to_owned())])))
    }

    fn variable(&mut self, name: &str) -> Compiled {
        let variables = &self.declared.variables;
        let place = variables.iter().position(|(declared, _)| declared == name);
        let place = place.ok_or_else(|| CompileError::Undeclared(format!("variables.{name}")))?;
        self.reads_request |= variables[place].1.reads_request;
        self.reach(variables[place].1.depth)?;
        Ok(Node::Variable(place))
    }

    fn pair(&mut self, first: &IdedExpr, second: &IdedExpr) -> Result<Box<[Node; 2]>, CompileError> {
        Ok(Box::new([self.node(first)?, self.node(second)?]))
    }

    fn call(&mut self, call: &CallExpr) -> Compiled {
        let name = call.func_name.as_str();
        let Some(target) = call.target.as_deref() else {
            return Ok(match (name, &call.args[..]) {
                (operators::LOGICAL_OR, [a, b]) => Node::Logic(true, self.pair(a, b)?),
                (operators::LOGICAL_AND, [a, b]) => Node::Logic(false, self.pair(a, b)?),
                (operators::CONDITIONAL, [test, a, b]) => {
                    Node::Conditional(Box::new([self.node(test)?, self.node(a)?, self.node(b)?]))
                }
                (operators::INDEX, [of, key]) => Node::Select(Selection::Required, self.pair(of, key)?),
                (operators::OPT_SELECT, [of, IdedExpr { expr: Expr::Literal(LiteralValue::String(field)), .. }]) => {
                    self.field(of, field.inner(), Selection::Optional)?
                }
                (operators::OPT_INDEX, [of, key]) => Node::Select(Selection::Optional, self.pair(of, key)?),
                (_, args) => self.function(name, None, args)?,
            });
        };
        // Such as `sets.contains`, where the first part is no value.
        if let Some(library) = self.global(target).filter(|library| is_library(library)) {
            return self.function(&format!("{library}.{name}"), None, &call.args);
        }
        match (name, &call.args[..]) {
            ("or", [other]) => Ok(Node::OnOptional(OptionalOperation::Or, self.pair(target, other)?)),
            ("orValue", [other]) => Ok(Node::OnOptional(OptionalOperation::OrValue, self.pair(target, other)?)),
            ("optMap" | "optFlatMap", [local, body]) => {
                let operation = if name == "optMap" { OptionalOperation::Map } else { OptionalOperation::FlatMap };
                let operands = [self.node(target)?, self.within(&[identifier(local)?], body)?];
                Ok(Node::OnOptional(operation, Box::new(operands)))
            }
            ("sortBy", [local, body]) => self.comprehension(Fold::SortBy, target, &[identifier(local)?], None, body),
            (_, [key, value, filter @ .., body]) if filter.len() < 2 => match two_name_macro(name, filter.len() == 1) {
                Some(fold) => {
                    self.comprehension(fold, target, &[identifier(key)?, identifier(value)?], filter.first(), body)
                }
                None => self.function(name, Some(target), &call.args),
            },
            (_, args) => self.function(name, Some(target), args),
        }
    }

    fn function(&mut self, name: &str, target: Option<&IdedExpr>, args: &[IdedExpr]) -> Compiled {
        let operands = target.into_iter().chain(args).map(|operand| self.node(operand));
        let operands = operands.collect::<Result<Vec<_>, _>>()?;
        let count = operands.len();
        if let ("matches" | "find" | "findAll", Some(Node::Text(text))) = (name, operands.get(1)) {
            pattern::compiled(text).ok_or_else(|| CompileError::Pattern(text.clone()))?;
        }
        // The library's getters of a timestamp would ignore a time zone.
        if (target.is_some() && AUTHORIZER.contains(&name)) || (name.starts_with("get") && count == 2) {
            return Ok(Node::Unknown);
        }
        if let Some(builtin) = builtins::find(name, count) {
            return Ok(Node::Builtin(builtin, operands));
        }
        let call = LibraryCall::new(name, target.is_some(), count).filter(|_| !builtins::has(name));
        Ok(Node::Library(
            Box::new(call.ok_or_else(|| CompileError::Function { name: name.to_owned(), count })?),
            operands,
        ))
    }

    /// The parser turns `all`, `exists`, `exists_one`, `map` and `filter` into loops with an accumulator. They are
    /// told apart again here, since adding to a list one item at a time would cost its length each time.
    fn expanded_macro(&mut self, expanded: &ComprehensionExpr) -> Compiled {
        let (fold, filter, body) = match (&expanded.accu_init.expr, arguments(&expanded.loop_step)) {
            (Expr::Literal(LiteralValue::Boolean(start)), [_, body]) => {
                (if **start { Fold::All } else { Fold::Exists }, None, Some(body))
            }
            (Expr::Literal(_), [body, _, _]) => (Fold::ExistsOne, None, Some(body)),
            (_, [filter, step, _]) => (Fold::List, Some(filter), appended(step)),
            _ => (Fold::List, None, appended(&expanded.loop_step)),
        };
        let body = body.ok_or(SyntaxError::Parser)?;
        self.comprehension(fold, &expanded.iter_range, &[&expanded.iter_var], filter, body)
    }

    fn comprehension(
        &mut self,
        fold: Fold,
        range: &IdedExpr,
        names: &[&str],
        filter: Option<&IdedExpr>,
        body: &IdedExpr,
    ) -> Compiled {
        Ok(Node::Comprehension(Box::new(Comprehension {
            fold,
            range: self.node(range)?,
            two_names: names.len() == 2,
            filter: filter.map(|filter| self.within(names, filter)).transpose()?,
            body: self.within(names, body)?,
        })))
    }

    fn within(&mut self, names: &[&str], body: &IdedExpr) -> Compiled {
        self.locals.extend(names.iter().map(|name| (*name).to_owned()));
        let node = self.node(body);
        self.locals.truncate(self.locals.len() - names.len());
        node
    }
}

fn is_library(name: &str) -> bool {
    matches!(name, "base64" | "format" | "ip" | "jsonpatch" | "lists" | "math" | "optional" | "sets" | "strings")
}

fn two_name_macro(name: &str, filtered: bool) -> Option<Fold> {
    match name {
        "all" if !filtered => Some(Fold::All),
        "exists" if !filtered => Some(Fold::Exists),
        "existsOne" | "exists_one" if !filtered => Some(Fold::ExistsOne),
        "transformList" => Some(Fold::List),
        "transformMap" => Some(Fold::Map),
        "transformMapEntry" => Some(Fold::MapEntries),
        _ => None,
    }
}

fn identifier(expr: &IdedExpr) -> Result<&str, CompileError> {
    if let Expr::Ident(name) = &expr.expr { Ok(name) } else { Err(CompileError::Binding) }
}

fn arguments(expr: &IdedExpr) -> &[IdedExpr] {
    if let Expr::Call(call) = &expr.expr { &call.args } else { &[] }
}

/// The item in `accumulator + [item]`.
fn appended(step: &IdedExpr) -> Option<&IdedExpr> {
    if let Expr::List(list) = &arguments(step).get(1)?.expr { list.elements.first() } else { None }
}

fn constant(literal: &LiteralValue) -> Node {
    Node::Constant(match literal {
        LiteralValue::String(text) => return Node::Text(text.inner().to_owned()),
        LiteralValue::Null => Value::Null,
        LiteralValue::Boolean(truth) => Value::Bool(**truth),
        LiteralValue::Int(number) => Value::Int(**number),
        LiteralValue::UInt(number) => Value::Uint(**number),
        LiteralValue::Double(number) => Value::Double(**number),
        LiteralValue::Bytes(bytes) => Value::Library(bytes.inner().to_vec().into()),
    })
}
