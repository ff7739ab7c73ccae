//! Pipelines, variables and fields.

use super::call::Arguments;
use super::{Frame, MissingKey, Outcome, Run, unwrapped};
use crate::syntax::tree::{Operand, Pipeline, Span, Term, Variable};
use crate::{Error, Result, Value, limits};

impl Frame<'_> {
    pub(super) fn locate(&self, error: Error, span: Span) -> Error {
        self.source.locate(error, span)
    }

    #[cold]
    pub(super) fn error(&self, span: Span, message: impl Into<String>) -> Error {
        self.locate(Error::new(message), span)
    }
}

impl Run<'_> {
    pub(super) fn pipeline(&mut self, frame: Frame, pipeline: &Pipeline) -> Result<Outcome> {
        let mut piped = None;
        for command in &pipeline.commands {
            let arguments = Arguments { written: &command.args, piped, span: command.span() };
            piped = Some(unwrapped(self.command(frame, &command.head, arguments)?));
        }
        let value = piped.flatten();
        for variable in [pipeline.target.key, pipeline.target.value].into_iter().flatten() {
            if pipeline.target.assigns {
                self.variable(frame, variable).map_err(|error| frame.locate(error, pipeline.span))?.clone_from(&value);
            } else {
                let room = limits::reserve_items(self.variables.len());
                room.map_err(|error| frame.locate(error, pipeline.span))?;
                self.variables.push((variable, value.clone()));
            }
        }
        Ok(value)
    }

    pub(super) fn variable(&mut self, frame: Frame, variable: Variable) -> Result<&mut Outcome> {
        let visible = &mut self.variables[frame.base..];
        let position = visible.iter().rposition(|(name, _)| *name == variable);
        let position = position.ok_or_else(|| Error::new("the variable is not declared; declare it with `:=`"))?;
        limits::spend((visible.len() - position) / 64)?;
        Ok(&mut visible[position].1)
    }

    /// An operand that stands as an argument.
    pub(super) fn operand(&mut self, frame: Frame, operand: &Operand) -> Result<Outcome> {
        match operand.term {
            Term::Nil => Ok(None),
            _ => self.command(frame, operand, Arguments::none(operand.span)),
        }
    }

    fn command(&mut self, frame: Frame, head: &Operand, arguments: Arguments) -> Result<Outcome> {
        limits::spend(1).map_err(|error| frame.locate(error, head.span))?;
        if head.has_fields() {
            return self.fields(frame, head, arguments);
        }
        match head.term {
            Term::Function(callee) => self.call(frame, callee, head.span, arguments),
            _ if !arguments.is_empty() => Err(not_a_function(frame, head.span)),
            _ => self.term(frame, head),
        }
    }

    fn term(&mut self, frame: Frame, operand: &Operand) -> Result<Outcome> {
        let span = Span { end: operand.fields, ..operand.span };
        match &operand.term {
            Term::Dot => Ok(frame.dot.clone()),
            Term::Nil => Err(frame.error(span, "nil can only be an argument")),
            Term::Literal(Value::Uint64(_)) => Err(frame.error(span, "the number is too large for an int")),
            Term::Literal(value) => Ok(Some(value.clone())),
            Term::Variable(variable) => {
                self.variable(frame, *variable).cloned().map_err(|error| frame.locate(error, span))
            }
            Term::Function(callee) => self.call(frame, *callee, span, Arguments::none(span)),
            Term::Pipeline(pipeline) => self.deeper(|run| run.pipeline(frame, pipeline)),
        }
    }

    /// Follows the operand's fields. The arguments are for the last, which must then be a method.
    fn fields(&mut self, frame: Frame, operand: &Operand, arguments: Arguments) -> Result<Outcome> {
        let mut receiver = self.term(frame, operand)?;
        let mut owner = Span { end: operand.fields, ..operand.span };
        let mut arguments = Some(arguments).filter(|arguments| !arguments.is_empty());
        for name in
            (Span { start: operand.fields + 1, ..operand.span }).of(&frame.source.text).split(|byte| *byte == b'.')
        {
            let path = Span { end: owner.end + 1 + name.len() as u32, ..owner };
            let found = match (&receiver, arguments.take_if(|_| path.end == operand.span.end)) {
                (None, _) if self.missing == MissingKey::Zero => return Ok(None),
                (None, _) => None,
                (Some(receiver), None) => self.field(receiver, name),
                (Some(receiver), Some(arguments)) => {
                    let args = self.method_arguments(frame, arguments)?;
                    let result = method(receiver, name, &args);
                    if result.is_none() && self.field(receiver, name).is_some() {
                        return Err(not_a_function(frame, path));
                    }
                    result
                }
            };
            let value = found.unwrap_or_else(|| Err(no_such_field(frame, &receiver, owner, name)));
            receiver = Some(value.map_err(|error| frame.locate(error, operand.span))?);
            owner = path;
        }
        Ok(receiver)
    }

    fn field(&self, receiver: &Value, name: &[u8]) -> Option<Result<Value>> {
        if let Err(error) = limits::spend_on_bytes(name.len()) {
            return Some(Err(error));
        }
        method(receiver, name, &[]).or_else(|| match receiver {
            Value::Map(map) => map
                .get(name)
                .or_else(|| (self.missing == MissingKey::Zero).then(|| map.go_type().element.zero()))
                .map(Ok),
            Value::Object(object) => object.field(std::str::from_utf8(name).ok()?).map(Ok),
            _ => None,
        })
    }
}

#[inline]
fn method(receiver: &Value, name: &[u8], args: &[Value]) -> Option<Result<Value>> {
    // Go's methods are exported, and most keys start with a small letter.
    if !name.first()?.is_ascii_uppercase() {
        return None;
    }
    let name = std::str::from_utf8(name).ok()?;
    match receiver {
        Value::Map(map) => map.go_type().methods?(receiver, name, args),
        Value::List(list) => list.go_type().methods?(receiver, name, args),
        Value::Object(object) => object.call(name, args),
        _ => None,
    }
}

#[cold]
fn not_a_function(frame: Frame, span: Span) -> Error {
    frame.error(span, "this is not a function, so it takes no arguments")
}

#[cold]
fn no_such_field(frame: Frame, receiver: &Outcome, owner: Span, name: &[u8]) -> Error {
    let owner = if owner.start == owner.end { "the dot".to_owned() } else { frame.source.path(owner) };
    let name = String::from_utf8_lossy(name);
    Error::new(match receiver {
        None | Some(Value::Nil) => format!("{owner} is not set, so it has no field {name}"),
        Some(Value::Map(_)) => format!("{owner} has no key {name:?}"),
        Some(other) => format!("{owner} is {}, which has no field {name}", other.describe()),
    })
}
