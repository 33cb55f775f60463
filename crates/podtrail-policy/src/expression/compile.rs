//! The syntax tree to one whose names and functions are resolved.

use std::thread;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, SelectExpr, operators};
use podtrail_kube::is_copy_of_object;

use super::budget::Budget;
use super::dialect::Dialect;
use super::fault::{Fault, NO_OVERLOAD};
use super::functions::{self, Function};
use super::syntax::{self, MAX_DEPTH, SyntaxError};
use super::tree::{Comprehension, Expression, Fold, Input, Node, OptionalOperation, Reads, Selection};
use super::types::pattern;
use super::value::Value;

/// The parser recurses once for each operator of a chain, with large frames.
const STACK_BYTES: usize = 256 << 20;

#[rustfmt::skip]
const TYPES: [&str; 15] = [
    "bool", "bytes", "double", "int", "list", "map", "null_type", "optional_type", "string", "type", "uint",
    "google.protobuf.Duration", "google.protobuf.Timestamp", "net.CIDR", "net.IP",
];
/// The names that have a value. Any other name before a dot is that of a library, as in `sets.contains`.
const INPUTS: [&str; 7] = ["authorizer", "namespaceObject", "object", "oldObject", "params", "request", "variables"];
/// The fields of `request` that only repeat what the object is.
const IDENTITY: [&str; 6] = ["kind", "name", "namespace", "requestKind", "requestResource", "resource"];
/// The methods of `authorizer` and of what it returns.
#[rustfmt::skip]
const AUTHORIZER: [&str; 14] = [
    "allowed", "check", "error", "errored", "fieldSelector", "group", "labelSelector", "name", "namespace", "path",
    "reason", "resource", "serviceAccount", "subresource",
];
/// The functions whose literal operand the server tries when it compiles.
const CHECKED_LITERALS: [&str; 2] = ["duration", "timestamp"];

/// Why the API server would not take an expression.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CompileError {
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    #[error("undeclared reference to '{0}'")]
    Undeclared(String),
    #[error("no {style} '{name}' takes {arguments} argument{}", if *.arguments == 1 { "" } else { "s" })]
    Function { style: &'static str, name: String, arguments: usize },
    #[error("'{name}' does not take those operands: {problem}")]
    Operands { name: String, problem: Box<str> },
    #[error("a macro's first arguments must be simple names")]
    Binding,
    #[error("{0:?} is not a regular expression")]
    Pattern(String),
    #[error("messages cannot be constructed")]
    Message,
}

type Compiled = Result<Node, CompileError>;

/// The names that a policy declares for its expressions, and what its expressions need.
#[derive(Debug)]
pub(crate) struct Declarations {
    pub(crate) dialect: Dialect,
    params: bool,
    /// An expression can use those that were there when it was compiled.
    pub(crate) variables: Vec<(String, Expression)>,
    /// The minor version of Kubernetes that brought the newest function that has been compiled, and its name.
    pub(crate) newest_function: Option<(u64, String)>,
    /// Whether an expression looks up the key of an annotation that stored objects have lost.
    pub(super) looks_for_copy: bool,
}

impl Declarations {
    pub(crate) fn new(dialect: Dialect, params: bool) -> Self {
        Self { dialect, params, variables: Vec::new(), newest_function: None, looks_for_copy: false }
    }

    pub(crate) fn compile(&mut self, source: &str) -> Result<Expression, CompileError> {
        let compile = || {
            let mut compiler =
                Compiler { declared: self, locals: Vec::new(), level: 0, depth: 0, reads: Reads::Object };
            let root = compiler.node(&syntax::parse(source)?)?;
            Ok(Expression { root, depth: compiler.depth, reads: compiler.reads })
        };
        thread::scope(|scope| {
            let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, compile);
            thread.ok().and_then(|thread| thread.join().ok()).ok_or(SyntaxError::Parser)?
        })
    }
}

struct Compiler<'a> {
    declared: &'a mut Declarations,
    locals: Vec<String>,
    /// How deep the node in hand is, and the deepest so far.
    level: usize,
    depth: usize,
    reads: Reads,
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
                items.collect::<Result<_, _>>().map(list_of)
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
        if self.depth > MAX_DEPTH { Err(SyntaxError::TooDeep.into()) } else { Ok(()) }
    }

    fn name(&mut self, name: &str) -> Compiled {
        if let Some(place) = self.locals.iter().rposition(|local| local == name) {
            return Ok(Node::Local(place));
        }
        self.reads = self.reads.max(match name {
            "oldObject" => Reads::OldObject,
            "request" | "authorizer" => Reads::Request,
            _ => Reads::Object,
        });
        Ok(match name {
            "object" => Node::Input(Input::Object),
            "oldObject" => Node::Input(Input::OldObject),
            "request" => Node::Input(Input::Request),
            "namespaceObject" => Node::Input(Input::NamespaceObject),
            "params" if self.declared.params => Node::Input(Input::Params),
            "authorizer" => Node::Unknown,
            _ => type_named(name).ok_or_else(|| CompileError::Undeclared(name.to_owned()))?,
        })
    }

    /// The name that an expression consists of, unless a macro has bound it.
    fn global<'e>(&self, expr: &'e IdedExpr) -> Option<&'e str> {
        match &expr.expr {
            Expr::Select(it) if !it.test && self.is_object_in_request(&it.operand, &it.field) => Some(&it.field),
            _ => identifier(expr).ok().filter(|name| self.locals.iter().all(|local| local != name)),
        }
    }

    /// Kyverno's `request` also has both objects.
    fn is_object_in_request(&self, operand: &IdedExpr, field: &str) -> bool {
        self.declared.dialect == Dialect::Kyverno
            && matches!(field, "object" | "oldObject")
            && self.global(operand) == Some("request")
    }

    /// A name with at most one dot, such as `google.protobuf`, if that is all that the expression is.
    fn dotted(&self, expr: &IdedExpr) -> Option<String> {
        match (self.global(expr), &expr.expr) {
            (None, Expr::Select(it)) if !it.test => Some(format!("{}.{}", self.global(&it.operand)?, it.field)),
            (name, _) => name.map(str::to_owned),
        }
    }

    fn select(&mut self, SelectExpr { operand, field, test }: &SelectExpr) -> Compiled {
        let dotted = self.dotted(operand).map(|prefix| format!("{prefix}.{field}")).unwrap_or_default();
        let selection = if *test { Selection::Presence } else { Selection::Required };
        let of = match (self.declared.dialect, &*dotted) {
            (Dialect::Kyverno, "object.spec" | "object.metadata") => Node::Input(Input::Pod),
            (Dialect::Kyverno, "oldObject.spec" | "oldObject.metadata") => {
                self.reads = self.reads.max(Reads::OldObject);
                Node::Input(Input::OldPod)
            }
            // A pod template has no namespace of its own.
            (Dialect::Kyverno, "object.metadata.namespace") => {
                field_of(Node::Input(Input::Object), "metadata", Selection::Required)
            }
            _ => return type_named(&dotted).map_or_else(|| self.field(operand, field, selection), Ok),
        };
        Ok(field_of(of, field, selection))
    }

    fn field(&mut self, operand: &IdedExpr, field: &str, selection: Selection) -> Compiled {
        let field = field.trim_matches('`');
        let of = match self.global(operand) {
            Some("variables") => return Ok(selected(self.variable(field)?, field, selection)),
            _ if self.is_object_in_request(operand, field) => return Ok(selected(self.name(field)?, field, selection)),
            Some("request") if IDENTITY.contains(&field) => Node::Input(Input::Request),
            Some("request") if field == "operation" => {
                self.reads = self.reads.max(Reads::Operation);
                Node::Input(Input::Request)
            }
            _ => self.node(operand)?,
        };
        Ok(field_of(of, field, selection))
    }

    fn variable(&mut self, name: &str) -> Compiled {
        let variables = &self.declared.variables;
        let place = variables.iter().rposition(|(declared, _)| declared == name);
        let place = place.ok_or_else(|| CompileError::Undeclared(format!("variables.{name}")))?;
        let Expression { depth, reads, .. } = variables[place].1;
        self.reads = self.reads.max(reads);
        self.reach(depth)?;
        Ok(Node::Variable(place))
    }

    fn pair(&mut self, first: &IdedExpr, second: &IdedExpr) -> Result<Box<[Node; 2]>, CompileError> {
        Ok(Box::new([self.node(first)?, self.node(second)?]))
    }

    fn call(&mut self, call: &CallExpr) -> Compiled {
        let name = call.func_name.as_str();
        if let (operators::IN, [key, _]) | (operators::INDEX | operators::OPT_INDEX, [_, key]) = (name, &call.args[..])
            && let Expr::Literal(LiteralValue::String(key)) = &key.expr
        {
            self.declared.looks_for_copy |= is_copy_of_object(key.inner());
        }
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
        if let Some(library) = self.global(target).filter(|library| !INPUTS.contains(library)) {
            return match (self.declared.dialect, library, name, &call.args[..]) {
                (Dialect::Kyverno, "cel", "bind", [local, value, body]) => {
                    Ok(Node::Bind(Box::new([self.node(value)?, self.within(&[identifier(local)?], body)?])))
                }
                (.., args) => self.function(&format!("{library}.{name}"), None, args),
            };
        }
        match (name, &call.args[..]) {
            ("or", [other]) => Ok(Node::OnOptional(OptionalOperation::Or, self.pair(target, other)?)),
            ("orValue", [other]) => Ok(Node::OnOptional(OptionalOperation::OrValue, self.pair(target, other)?)),
            ("optMap" | "optFlatMap", [local, body]) => {
                let operation = if name == "optMap" { OptionalOperation::Map } else { OptionalOperation::FlatMap };
                let operands = [self.node(target)?, self.within(&[identifier(local)?], body)?];
                Ok(Node::OnOptional(operation, Box::new(operands)))
            }
            ("sortBy", [local, body]) => {
                self.needs(Some(functions::LISTS_MINOR), name);
                self.comprehension(Fold::SortBy, target, &[identifier(local)?], None, body)
            }
            (_, [key, value, filter @ .., body]) if filter.len() < 2 => match two_name_macro(name, filter.len() == 1) {
                Some(fold) => {
                    self.needs(Some(functions::TWO_NAMES_MINOR), &format!("{name} with two names"));
                    self.comprehension(fold, target, &[identifier(key)?, identifier(value)?], filter.first(), body)
                }
                None => self.function(name, Some(target), &call.args),
            },
            (_, args) => self.function(name, Some(target), args),
        }
    }

    fn needs(&mut self, minor: Option<u64>, function: &str) {
        let newest = &mut self.declared.newest_function;
        if minor > newest.as_ref().map(|(minor, _)| *minor) {
            *newest = minor.map(|minor| (minor, function.to_owned()));
        }
    }

    fn function(&mut self, name: &str, target: Option<&IdedExpr>, args: &[IdedExpr]) -> Compiled {
        let operands = target.into_iter().chain(args).map(|operand| self.node(operand));
        let operands = operands.collect::<Result<Vec<_>, _>>()?;
        if let ("matches" | "find" | "findAll", Some(Node::Constant(Value::String(pattern)))) = (name, operands.get(1))
            && !pattern::is_valid(pattern)
        {
            return Err(CompileError::Pattern(pattern.to_string()));
        }
        if target.is_some() && AUTHORIZER.contains(&name) {
            return Ok(Node::Unknown);
        }
        let (style, key) =
            if target.is_some() { ("method", format!(".{name}")) } else { ("function", name.to_owned()) };
        let function = Function::find(&key, operands.len(), self.declared.dialect)
            .ok_or_else(|| CompileError::Function { style, name: name.to_owned(), arguments: args.len() })?;
        self.needs(functions::first_minor(&key), name);
        Ok(worked_out(name, &function, &operands)?.unwrap_or(Node::Call(function, operands)))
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

/// The value of a call whose operands are all constant. Their types are known, so the server's type check would
/// refuse those that do not fit. That is not so of what has passed through `dyn`.
fn worked_out(name: &str, function: &Function, operands: &[Node]) -> Result<Option<Node>, CompileError> {
    let values = operands.iter().map(|operand| constant_of(operand).cloned()).collect::<Option<Vec<_>>>();
    let Some(values) = values.filter(|_| name != "dyn") else { return Ok(None) };
    let is_checked = CHECKED_LITERALS.contains(&name) && matches!(values[..], [Value::String(_)]);
    match function.call(&values, &mut Budget::for_constant()) {
        Ok(value) => Ok(Some(Node::Constant(value))),
        Err(Fault::Error(problem)) if &*problem == NO_OVERLOAD || is_checked => {
            Err(CompileError::Operands { name: name.trim_matches(['_', '@']).to_owned(), problem })
        }
        Err(_) => Ok(None),
    }
}

fn type_named(name: &str) -> Option<Node> {
    TYPES.into_iter().find(|known| *known == name).map(|known| Node::Constant(Value::Type(known)))
}

fn field_of(of: Node, field: &str, selection: Selection) -> Node {
    Node::Select(selection, Box::new([of, Node::Constant(Value::text(field))]))
}

/// A selection of a field that is always there, and has that value.
fn selected(value: Node, field: &str, selection: Selection) -> Node {
    match selection {
        Selection::Required => value,
        _ => field_of(Node::Map(vec![(Node::Constant(Value::text(field)), value, false)]), field, selection),
    }
}

fn constant_of(node: &Node) -> Option<&Value<'static>> {
    if let Node::Constant(value) = node { Some(value) } else { None }
}

/// A list literal, which is built only once if its items are constant.
fn list_of(items: Vec<(Node, bool)>) -> Node {
    let constants = items.iter().map(|(item, optional)| constant_of(item).filter(|_| !optional).cloned());
    match constants.collect::<Option<Vec<_>>>() {
        Some(constants) if !constants.is_empty() => Node::Constant(Value::list(constants)),
        _ => Node::List(items),
    }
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
        LiteralValue::String(text) => Value::text(text.inner()),
        LiteralValue::Null => Value::Null,
        LiteralValue::Boolean(truth) => Value::Bool(**truth),
        LiteralValue::Int(number) => Value::Int(**number),
        LiteralValue::UInt(number) => Value::Uint(**number),
        LiteralValue::Double(number) => Value::Double(**number),
        LiteralValue::Bytes(bytes) => Value::Bytes(bytes.inner().into()),
    })
}
