//! Calls, and the fitting of arguments to Go's parameter types.

use super::{Frame, Outcome, Run};
use crate::functions::{Args, Body};
use crate::syntax::tree::{Callee, Operand, Span, Term};
use crate::value::memory;
use crate::{Element, List, Map, Param, Result, Signature, Type, Value, limits};

pub struct Arguments<'a> {
    pub written: &'a [Operand],
    /// The result of the command before, which is the last argument.
    pub piped: Option<Outcome>,
    /// Of the whole command.
    pub span: Span,
}

impl Arguments<'_> {
    pub fn none(span: Span) -> Self {
        Self { written: &[], piped: None, span }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn len(&self) -> usize {
        self.written.len() + usize::from(self.piped.is_some())
    }
}

/// A method checks its own arguments.
const METHOD: Signature = Signature { name: "", params: &[], rest: Some(Param::Any) };

impl Run<'_> {
    /// `name` is where the function's name stands.
    pub(super) fn call(&mut self, frame: Frame, callee: Callee, name: Span, arguments: Arguments) -> Result<Outcome> {
        let span = arguments.span;
        let (signature, body) = match callee {
            Callee::BuiltIn(function) => (&function.signature, Some(function.body)),
            Callee::Host(signature) => (signature, None),
        };
        let (wanted, given) = (signature.params.len(), arguments.len());
        if given < wanted || given > wanted && signature.rest.is_none() {
            let (name, least) = (frame.source.excerpt(name), if signature.rest.is_some() { "at least " } else { "" });
            let plural = if wanted == 1 { "" } else { "s" };
            return Err(frame.error(span, format!("{name} takes {least}{wanted} argument{plural}, and got {given}")));
        }
        if let Some(Body::StopAt(truth)) = body {
            return self.first_that_is(truth, frame, arguments);
        }
        let mut values = self.buffers.pop().unwrap_or_default();
        self.fill(&mut values, frame, signature, arguments)?;
        let allocated = memory::ever_held();
        let args = Args { values: &values, function: signature.name, source: frame.source, span };
        let result = match body {
            Some(Body::Pure(function)) => function(args),
            Some(Body::Stateful(function)) => function(self, args),
            _ => self.host.call(self, signature.name, &values),
        };
        // What a host's function made is counted by the templates that it ran.
        let work = (memory::ever_held() - allocated) as usize;
        let counted = limits::spend_on_bytes(if body.is_some() { work } else { 0 }).and_then(|()| limits::reserve(0));
        values.clear();
        self.buffers.push(values);
        result.and_then(|value| counted.map(|()| Some(value))).map_err(|error| frame.locate(error, span))
    }

    /// `and` and `or`, which evaluate no further than they must.
    fn first_that_is(&mut self, truth: bool, frame: Frame, arguments: Arguments) -> Result<Outcome> {
        let mut last = None;
        for operand in arguments.written {
            last = self.operand(frame, operand)?;
            if last.as_ref().is_some_and(Value::is_true) == truth {
                return Ok(last);
            }
        }
        Ok(arguments.piped.unwrap_or(last))
    }

    pub(super) fn method_arguments(&mut self, frame: Frame, arguments: Arguments) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        self.fill(&mut values, frame, &METHOD, arguments)?;
        Ok(values)
    }

    fn fill(
        &mut self,
        values: &mut Vec<Value>,
        frame: Frame,
        signature: &Signature,
        arguments: Arguments,
    ) -> Result<()> {
        let param = |position: usize| signature.params.get(position).copied().or(signature.rest).unwrap_or(Param::Any);
        for operand in arguments.written {
            let param = param(values.len());
            let fitted = match &operand.term {
                Term::Literal(literal) if let Some(number) = convert_literal(literal, param) => Ok(number),
                _ => fit(self.operand(frame, operand)?, param),
            };
            let mismatch = |found| mismatch(&frame.source.path(operand.span), found, param);
            values.push(fitted.map_err(|found| frame.error(arguments.span, mismatch(found)))?);
        }
        if let Some(piped) = arguments.piped {
            let param = param(values.len());
            let mismatch = |found| mismatch("the value before `|`", found, param);
            values.push(fit(piped, param).map_err(|found| frame.error(arguments.span, mismatch(found)))?);
        }
        let bytes = values.iter().filter_map(Value::as_string).map(|text| text.len()).sum();
        limits::spend_on_bytes(bytes).map_err(|error| frame.locate(error, arguments.span))
    }
}

/// A number that is written in the template takes the type that is wanted, if it can.
fn convert_literal(literal: &Value, param: Param) -> Option<Value> {
    let whole = match *literal {
        Value::Int(whole) => whole,
        Value::Float(number) if number.fract() == 0.0 && number.abs() < i64::MAX as f64 => number as i64,
        _ => return None,
    };
    match param {
        Param::Int => Some(Value::Int(whole)),
        Param::Int64 => Some(Value::Int64(whole)),
        Param::Uint32 => u64::try_from(whole).ok().map(Value::Uint64),
        Param::Float => Some(Value::Float(whole as f64)),
        _ => None,
    }
}

/// Go converts nothing else: an `int64` is no `int`. What does not fit is handed back.
#[inline]
fn fit(outcome: Outcome, param: Param) -> Result<Value, Value> {
    match (outcome, param) {
        (outcome, Param::Any) => Ok(outcome.unwrap_or_default()),
        (None, Param::Map) => Ok(Map::nil(Type::MAP).into()),
        (None, Param::List) => Ok(List::nil(Type::LIST).into()),
        (Some(Value::Map(map)), Param::Map) if map.go_type().element == Element::Any => {
            Ok(map.with_type(Type::MAP).into())
        }
        (Some(Value::List(list)), Param::List) if list.go_type().element == Element::Any => Ok(list.into()),
        (Some(value @ Value::Object(_)), Param::Object(name)) if value.type_name() == name => Ok(value),
        (Some(value @ Value::String(_)), Param::String)
        | (Some(value @ Value::Bool(_)), Param::Bool)
        | (Some(value @ Value::Int(_)), Param::Int)
        | (Some(value @ Value::Int64(_)), Param::Int64)
        | (Some(value @ Value::Float(_)), Param::Float) => Ok(value),
        (outcome, _) => Err(outcome.unwrap_or_default()),
    }
}

#[cold]
fn mismatch(what: &str, found: Value, param: Param) -> String {
    let wanted = match param {
        Param::Any => "a value",
        Param::Bool => "a bool",
        Param::Int => "an int",
        Param::Int64 => "an int64",
        Param::Uint32 => "a whole number that is written in the template",
        Param::Float => "a float64",
        Param::String => "a string",
        Param::Map => "a map",
        Param::List => "a list",
        Param::Object(name) => name,
    };
    let remedy = match (&found, param) {
        (Value::Nil, _) => "; set it, or give it a `default`",
        (_, Param::Int) => "; convert it with `int`",
        (Value::Float(_) | Value::Int(_) | Value::Int64(_) | Value::Bool(_), Param::String) => {
            "; quote the value, or convert it with `toString`"
        }
        _ => "",
    };
    format!("{what} is {}, but must be {wanted}{remedy}", found.describe())
}
