//! Nodes: text, actions and blocks.

use super::{Frame, Outcome, Run};
use crate::syntax::tree::{Branch, Node, Pipeline, Span};
use crate::value::memory::Held;
use crate::{Error, Result, Value, format, limits};

/// How a run of nodes ended.
#[derive(PartialEq)]
pub enum Flow {
    Done,
    Break,
    Continue,
}

/// The keys and values that `range` goes through.
type Members<'a> = Box<dyn Iterator<Item = (Value, Value)> + 'a>;

impl Run<'_> {
    pub(super) fn walk(&mut self, frame: Frame, nodes: &[Node]) -> Result<Flow> {
        self.deeper(|run| {
            for node in nodes {
                let flow = run.node(frame, node)?;
                if flow != Flow::Done {
                    return Ok(flow);
                }
            }
            Ok(Flow::Done)
        })
    }

    fn node(&mut self, frame: Frame, node: &Node) -> Result<Flow> {
        match node {
            Node::Text(span) => {
                self.write(span.of(&frame.source.text))
                    .map_err(|error| frame.locate(error, Span { end: 0, ..*span }))?;
            }
            Node::Action(pipeline) => self.action(frame, pipeline)?,
            Node::Choice { branches, sets_dot, otherwise } => {
                return self.scoped(|run| run.choose(frame, branches, *sets_dot, otherwise));
            }
            Node::Range { each, otherwise } => return self.scoped(|run| run.range(frame, each, otherwise)),
            Node::Call { name, dot, span } => {
                let template = self.find(name).map_err(|error| frame.locate(error, *span))?;
                let dot = dot.as_ref().map_or(Ok(None), |dot| self.pipeline(frame, dot))?;
                self.execute(&template, &dot).map_err(|error| frame.locate(error, *span))?;
            }
            Node::Break => return Ok(Flow::Break),
            Node::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Done)
    }

    fn action(&mut self, frame: Frame, pipeline: &Pipeline) -> Result<()> {
        let written = match self.pipeline(frame, pipeline)? {
            _ if pipeline.target.value.is_some() => Ok(()),
            None => self.write(b"<no value>"),
            Some(Value::String(text)) => self.write(&text),
            Some(value) => format::printed(&value).and_then(|text| self.write(&text)),
        };
        written.map_err(|error| frame.locate(error, pipeline.span))
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        limits::spend_on_bytes(bytes.len())?;
        if self.rendered + self.out.len() + bytes.len() > self.limits.output {
            return Err(limits::exceeded(format!("the output is larger than {} bytes", self.limits.output)));
        }
        limits::reserve(bytes.len())?;
        self.out.extend_from_slice(bytes);
        Ok(())
    }

    /// Forgets afterwards the variables that were declared meanwhile.
    fn scoped(&mut self, block: impl FnOnce(&mut Self) -> Result<Flow>) -> Result<Flow> {
        let known = self.variables.len();
        let flow = block(self);
        self.variables.truncate(known);
        flow
    }

    fn choose(&mut self, frame: Frame, branches: &[Branch], sets_dot: bool, otherwise: &[Node]) -> Result<Flow> {
        for Branch { pipeline, body } in branches {
            let value = self.pipeline(frame, pipeline)?;
            if value.as_ref().is_some_and(Value::is_true) {
                return self.walk(if sets_dot { Frame { dot: &value, ..frame } } else { frame }, body);
            }
        }
        if otherwise.is_empty() { Ok(Flow::Done) } else { self.walk(frame, otherwise) }
    }

    fn range(&mut self, frame: Frame, Branch { pipeline, body }: &Branch, otherwise: &[Node]) -> Result<Flow> {
        let locate = |error| frame.locate(error, pipeline.span);
        let collection = self.pipeline(frame, pipeline)?;
        let held = Held::new(0);
        let mut members = members(&collection, pipeline.target.key.is_some(), &held).map_err(locate)?.peekable();
        if members.peek().is_none() {
            // As in Go, a `break` in the `else` ends this loop and not the one around it.
            return self.walk(frame, otherwise).map(|flow| if flow == Flow::Break { Flow::Done } else { flow });
        }
        for (key, value) in members {
            limits::spend(1).map_err(locate)?;
            if let Some(variable) = pipeline.target.key {
                *self.variable(frame, variable).map_err(locate)? = Some(key);
            }
            let dot = Some(value);
            if let Some(variable) = pipeline.target.value {
                self.variable(frame, variable).map_err(locate)?.clone_from(&dot);
            }
            if self.scoped(|run| run.walk(Frame { dot: &dot, ..frame }, body))? == Flow::Break {
                break;
            }
        }
        Ok(Flow::Done)
    }
}

fn members<'a>(collection: &'a Outcome, with_keys: bool, held: &Held) -> Result<Members<'a>> {
    fn numbered<'a>(values: impl Iterator<Item = Value> + 'a) -> Members<'a> {
        Box::new((0..).map(Value::Int).zip(values))
    }
    Ok(match collection {
        None => numbered(std::iter::empty()),
        Some(Value::List(list)) => numbered(list.iter().cloned()),
        Some(Value::Bytes(bytes)) => numbered(bytes.iter().copied().map(Value::Byte)),
        Some(Value::Map(map)) => {
            limits::spend(map.len())?;
            limits::hold(held, 2 * map.len() * size_of::<Value>())?;
            Box::new(map.entries().into_iter().map(|(key, value)| (Value::String(key), value)))
        }
        Some(Value::Int(count)) if !with_keys => numbered((0..*count).map(Value::Int)),
        Some(Value::Int64(count)) if !with_keys => numbered((0..*count).map(Value::Int64)),
        Some(Value::Uint64(count)) if !with_keys => numbered((0..*count).map(Value::Uint64)),
        Some(Value::Byte(count)) if !with_keys => numbered((0..*count).map(Value::Byte)),
        Some(other) => {
            return Err(Error::new(format!("range needs a list or a map, and this is {}", other.describe())));
        }
    })
}
