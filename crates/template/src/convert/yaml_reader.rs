//! YAML as `sigs.k8s.io/yaml` reads it: version 1.1, with every number a `float64`.

use yaml::Node;
use yaml::events::{Event, Events, Fault};

use crate::{Error, ErrorKind, Map, Result, Value, limits};

/// The first document of the text.
pub fn from_yaml(text: &[u8]) -> Result<Value> {
    // Each node needs one of these bytes, and takes room in the tree and then as a value.
    let nodes = text.iter().filter(|byte| matches!(byte, b',' | b':' | b'-' | b'[' | b'{' | b'?')).count();
    limits::spend(10 + text.len() / 8 + 2 * nodes)?;
    limits::reserve(text.len() + 2 * nodes * size_of::<Node>())?;
    yaml::parse_config(text).map_err(invalid)?.map_or(Ok(Value::Nil), |node| from_node(&node))
}

/// Likewise for a document that is already parsed.
pub fn from_node(node: &Node) -> Result<Value> {
    limits::reserve(0)?;
    Ok(match node {
        Node::Scalar(scalar) => match scalar.old_value().map_err(invalid)? {
            yaml::Value::Null => Value::Nil,
            yaml::Value::Bool(truth) => truth.into(),
            yaml::Value::Int(whole) => (whole as f64).into(),
            yaml::Value::Float(real) => real.into(),
            yaml::Value::Str(text) => (*text).into(),
        },
        Node::List(list) => Value::List(list.items.iter().map(from_node).collect::<Result<_>>()?),
        Node::Map(map) => {
            let entry = |(key, value): &(yaml::Scalar, Node)| {
                Ok((key.old_key().map_err(invalid)?.as_bytes().into(), from_node(value)?))
            };
            Map::from(map.entries.iter().map(entry).collect::<Result<std::collections::BTreeMap<_, _>>>()?).into()
        }
    })
}

fn invalid(error: yaml::Error) -> Error {
    // A document that is too large is no mistake that `fromYaml` may hand to the template.
    let kind = if error.message.contains(" more than ") { ErrorKind::Limit } else { ErrorKind::Execution };
    Error::of(kind, error.to_string())
}

/// For `fromYaml`, which hands its error to the template: a syntax error is worded as in Go.
pub fn read_yaml(text: &[u8]) -> Result<Value> {
    from_yaml(text).map_err(|error| match error.kind() {
        ErrorKind::Limit => error,
        _ => {
            let message = first_fault(text).map_or_else(|| error.message().to_owned(), |fault| describe(&fault));
            Error::new(format!("error converting YAML to JSON: yaml: {message}"))
        }
    })
}

fn first_fault(text: &[u8]) -> Option<Fault> {
    let mut events = Events::new(text);
    let mut depth = 0;
    while depth <= yaml::MAX_DEPTH {
        match events.read() {
            Err(fault) => return Some(fault),
            Ok((Event::DocumentEnd | Event::StreamEnd, _)) => break,
            Ok((Event::Open { .. }, _)) => depth += 1,
            Ok((Event::Close, _)) => depth -= 1,
            Ok(_) => {}
        }
    }
    None
}

/// go-yaml counts lines from 1 for faults in tokens and from 0 for faults in the structure, and leaves out the first.
fn describe(fault: &Fault) -> String {
    let structural = ["key", "node content", "'-' indicator", "',' or ']'", "',' or '}'", "<document start>"];
    let in_token = !fault.problem.strip_prefix("did not find expected ").is_some_and(|what| structural.contains(&what));
    match fault.line {
        0 => fault.problem.clone(),
        line => format!("line {}: {}", line + usize::from(in_token), fault.problem),
    }
}
