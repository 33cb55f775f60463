//! Runs a policy's expressions on one request, and notes their failures.

use std::cell::OnceCell;

use podtrail_kube::{Tree, Version};

use super::matching::Match;
use super::program::{FailurePolicy, Program, Validation};
use super::request::{Details, Request};
use super::verdict::{Failure, Verdict};
use crate::expression::{Budget, Dialect, Evaluator, Fault, Input, Marks, Reads, Value};

/// The longest result of a `messageExpression` that the server uses.
const MAX_MESSAGE_BYTES: usize = 5 << 10;
/// From this minor version of Kubernetes, `or` and `orValue` fail on a value that is no optional.
const STRICT_OPTIONALS_MINOR: u64 = 37;

/// One request under one rule that matches it.
pub(super) struct Evaluation<'a> {
    pub(super) request: &'a Request<'a>,
    pub(super) details: &'a dyn Details,
    pub(super) binding: &'a str,
    /// Whether the rule is known to apply.
    pub(super) certain: bool,
    /// Whether the request may have been an update, and is only taken for a create.
    pub(super) is_assumed: bool,
    pub(super) verdict: &'a mut Verdict,
}

impl Evaluation<'_> {
    /// Runs a program, and says whether its conditions matched. `on_template` makes Kyverno's `object.spec` and
    /// `object.metadata` those of the object's pod template.
    pub(super) fn run(
        &mut self,
        program: &Program,
        params: &Tree<'_>,
        on_template: bool,
        budget: &mut Budget,
    ) -> Match {
        let (request, details, request_json) = (self.request, self.details, OnceCell::new());
        let path = request.template_path().filter(|_| on_template).unwrap_or_default();
        let inputs = |input| match input {
            Input::Object => details.object().value(&[]),
            Input::OldObject => details.old_object().value(&[]),
            Input::Pod => details.object().value(path),
            Input::OldPod => details.old_object().value(path),
            Input::Request => {
                Value::read(request_json.get_or_init(|| request.to_json(details)), Marks::UnknownAndRedacted)
            }
            Input::Params => Value::read(params, Marks::Unknown),
            Input::NamespaceObject if request.is_namespaced() => details.namespace_object().value(&[]),
            Input::NamespaceObject => Ok(Value::Null),
        };
        let is_native = program.declared.dialect == Dialect::Kubernetes;
        let is_strict = |server: &Version| server.at_least(1, STRICT_OPTIONALS_MINOR);
        let lenient = !(is_native && request.server.is_some_and(is_strict));
        // The API server looks the namespace up only after the conditions have matched.
        let early = |input| if is_native && input == Input::NamespaceObject { Ok(Value::Null) } else { inputs(input) };
        let mut evaluator = Evaluator::new(&program.declared, &early, budget, lenient);
        let matched = self.conditions(program, &mut evaluator);
        if matched != Match::No {
            let doubts = if matched == Match::Maybe { evaluator.redacted_causes } else { Vec::new() };
            let mut evaluator = Evaluator::new(&program.declared, &inputs, budget, lenient);
            evaluator.redacted_causes = doubts;
            self.validations(program, &mut evaluator, matched == Match::Yes);
            self.annotations(program, &mut evaluator, matched == Match::Yes);
        }
        matched
    }

    /// One false condition excuses the request, even if another fails.
    fn conditions<'e>(&mut self, program: &'e Program, evaluator: &mut Evaluator<'e, '_>) -> Match {
        let (mut matched, mut failed) = (Match::Yes, None);
        for condition in &program.conditions {
            match evaluator.evaluate(condition) {
                Ok(Value::Bool(false)) => return Match::No,
                Ok(_) => {}
                Err(Fault::Error(error)) => failed = failed.or(Some(error)),
                Err(Fault::Unknown | Fault::TooCostly) => matched = Match::Maybe,
            }
        }
        // A condition that is not known may also fail.
        self.verdict.incomplete |= matched == Match::Maybe;
        let Some(error) = failed else { return matched };
        let message = format!("a match condition gave an error: {error}");
        self.fail_closed(program, "matchConditions", message, matched == Match::Yes);
        Match::No
    }

    fn validations<'e>(&mut self, program: &'e Program, evaluator: &mut Evaluator<'e, '_>, matched: bool) {
        for (place, validation) in program.validations.iter().enumerate() {
            let field = || format!("validations[{place}]");
            match evaluator.evaluate(&validation.expression) {
                Ok(Value::Bool(true)) => {}
                Err(Fault::Error(error)) => {
                    let message = format!("{} (the expression gave an error: {error})", validation.message);
                    self.fail_closed(program, &field(), message, matched);
                }
                // Knowing more would not make it cheaper, so the verdict is as complete as it can be.
                Err(Fault::TooCostly) => {
                    let message = format!("{} (the expression reached the cost limit)", validation.message);
                    self.verdict.add(self.failure(&field(), message, false));
                }
                outcome => {
                    let certain = outcome.is_ok() && matched;
                    let causes = evaluator.redacted_causes.iter().filter(|_| !certain);
                    let redacted_causes = causes.map(|text| text.as_ptr().addr()).collect();
                    let message = self.message(evaluator, validation);
                    self.fail(Failure { redacted_causes, ..self.failure(&field(), message, certain) });
                }
            }
        }
    }

    fn annotations<'e>(&mut self, program: &'e Program, evaluator: &mut Evaluator<'e, '_>, matched: bool) {
        for (field, expression) in &program.annotations {
            let error = match evaluator.evaluate(expression) {
                Ok(Value::String(_) | Value::Redacted(_) | Value::Null) | Err(Fault::TooCostly) => continue,
                Ok(_) => "its value is neither a string nor null".into(),
                Err(Fault::Error(error)) => error,
                Err(Fault::Unknown) => {
                    self.verdict.incomplete = true;
                    continue;
                }
            };
            let certain = matched && !(self.is_assumed && expression.reads > Reads::Object);
            self.fail_closed(program, field, format!("an audit annotation gave an error: {error}"), certain);
        }
    }

    fn message<'e>(&mut self, evaluator: &mut Evaluator<'e, '_>, validation: &'e Validation) -> String {
        let noted = evaluator.redacted_causes.len();
        let computed = validation.message_expression.as_ref().map(|expression| evaluator.evaluate(expression));
        evaluator.redacted_causes.truncate(noted);
        match computed {
            Some(Ok(Value::String(text) | Value::Redacted(text))) => {
                let text = text.trim();
                if !text.is_empty() && text.len() <= MAX_MESSAGE_BYTES && !text.contains('\n') {
                    return text.to_owned();
                }
            }
            Some(Err(Fault::Unknown)) => self.verdict.incomplete = true,
            _ => {}
        }
        validation.message.clone()
    }

    pub(super) fn failure(&self, field: &str, message: String, certain: bool) -> Failure {
        let (field, binding) = (field.to_owned(), self.binding.to_owned());
        Failure { field, binding, message, certain: certain && self.certain, redacted_causes: Vec::new() }
    }

    fn fail(&mut self, failure: Failure) {
        self.verdict.incomplete |= !failure.certain;
        self.verdict.add(failure);
    }

    /// Counts an error as a failure, unless the program says to ignore errors.
    pub(super) fn fail_closed(&mut self, program: &Program, field: &str, message: String, certain: bool) {
        if program.failure_policy == FailurePolicy::Fail {
            self.fail(self.failure(field, message, certain));
        }
    }
}
