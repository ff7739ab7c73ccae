//! Encodings, escapes, and the conversions to and from YAML, JSON and TOML.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig};

use super::{Args, Function, ok, pure, url};
use crate::Param::{Any, String as Text};
use crate::convert::{self, JsonLayout};
use crate::format::{self, quote};
use crate::{Error, ErrorKind, List, Map, Result, Type, Value, limits, text};

pub const TABLE: &[Function] =
    &[
        pure("b64enc", &[Text], |a| {
            limits::reserve(a.text(0).len() / 3 * 4).and_then(|()| ok(BASE64.encode(a.text(0))))
        }),
        pure("b64dec", &[Text], |a| or_message(decode_base64(a.text(0)).map(Value::from))),
        pure("b32enc", &[Text], |a| {
            limits::reserve(a.text(0).len() / 5 * 8).and_then(|()| ok(data_encoding::BASE32.encode(a.text(0))))
        }),
        pure("b32dec", &[Text], |a| or_message(decode_base32(a.text(0)).map(Value::from))),
        pure("html", &[], |a| escape(a, html)).rest(Any),
        pure("js", &[], |a| escape(a, javascript)).rest(Any),
        pure("urlquery", &[], |a| {
            escape(a, |c, bytes| Some(if c == ' ' { b"+".to_vec() } else { url::escape(bytes, b"") }))
        })
        .rest(Any),
        pure("toYaml", &[Any], |a| or_empty(yaml_text(convert::to_yaml(&a[0])))),
        pure("mustToYaml", &[Any], |a| yaml_text(convert::to_yaml(&a[0]))),
        pure("toYamlPretty", &[Any], |a| or_empty(yaml_text(convert::to_pretty_yaml(&a[0])))),
        pure("fromYaml", &[Text], |a| map_or_error(read_yaml(a, Type::MAP))),
        pure("fromYamlArray", &[Text], |a| list_or_error(read_yaml(a, Type::LIST))),
        pure("toJson", &[Any], |a| or_empty(json(a, JsonLayout::Compact))),
        pure("mustToJson", &[Any], |a| json(a, JsonLayout::Compact)),
        pure("toPrettyJson", &[Any], |a| or_empty(json(a, JsonLayout::Indented))),
        pure("mustToPrettyJson", &[Any], |a| json(a, JsonLayout::Indented)),
        pure("toRawJson", &[Any], |a| json(a, JsonLayout::Raw)).also(&["mustToRawJson"]),
        pure("fromJson", &[Text], |a| map_or_error(read_json(a, Type::MAP))),
        pure("fromJsonArray", &[Text], |a| list_or_error(read_json(a, Type::LIST))),
        pure("mustFromJson", &[Text], |a| {
            // Go's message quotes a character of the text.
            recover(convert::parse_json(a.text(0)), |_| Err(Error::new("the text is not valid JSON")))
        }),
        pure("toToml", &[Any], |a| {
            if a[0].is_nil() { convert::to_toml(&a[0]) } else { or_message(convert::to_toml(&a[0])) }
        }),
        pure("mustToToml", &[Any], |a| convert::to_toml(&a[0])),
        pure("fromToml", &[Text], |a| map_or_error(convert::from_toml(a.text(0)))),
    ];

pub const BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

/// Many functions give their error as their result. That a limit was reached is never hidden so.
fn recover(result: Result<Value>, fallback: impl FnOnce(&str) -> Result<Value>) -> Result<Value> {
    result.or_else(|error| if error.kind() == ErrorKind::Limit { Err(error) } else { fallback(error.message()) })
}

fn or_empty(result: Result<Value>) -> Result<Value> {
    recover(result, |_| ok(""))
}

fn or_message(result: Result<Value>) -> Result<Value> {
    recover(result, |message| ok(message))
}

fn map_or_error(result: Result<Value>) -> Result<Value> {
    recover(result, |message| ok(Map::from_iter([("Error", message.into())])))
}

fn list_or_error(result: Result<Value>) -> Result<Value> {
    recover(result, |message| ok(List::from(vec![message.into()])))
}

fn yaml_text(text: Result<String>) -> Result<Value> {
    let mut bytes = text?.into_bytes();
    bytes.pop_if(|last| *last == b'\n');
    ok(bytes)
}

fn json(args: Args, layout: JsonLayout) -> Result<Value> {
    ok(convert::write_json(&args[0], layout)?)
}

fn read_json(args: Args, wanted: &'static Type) -> Result<Value> {
    match convert::parse_json(args.text(0))? {
        Value::Nil if wanted.name == Type::MAP.name => ok(Map::nil(wanted)),
        Value::Nil => ok(List::nil(wanted)),
        value => of_type(value, wanted, ""),
    }
}

fn read_yaml(args: Args, wanted: &'static Type) -> Result<Value> {
    match convert::read_yaml(args.text(0))? {
        Value::Nil if wanted.name == Type::MAP.name => ok(Map::new()),
        Value::Nil => ok(List::from(Vec::new())),
        value => of_type(value, wanted, "error unmarshaling JSON: while decoding JSON: "),
    }
}

fn of_type(value: Value, wanted: &Type, context: &str) -> Result<Value> {
    let found = match value {
        _ if value.type_name() == wanted.name => return Ok(value),
        Value::Map(_) => "object",
        Value::List(_) => "array",
        Value::Float(_) => "number",
        _ => value.type_name(),
    };
    Err(Error::new(format!("{context}json: cannot unmarshal {found} into Go value of type {}", wanted.name)))
}

fn without_line_breaks(text: &[u8]) -> Vec<u8> {
    text.iter().copied().filter(|byte| !matches!(byte, b'\r' | b'\n')).collect()
}

pub fn decode_base64(text: &[u8]) -> Result<Vec<u8>> {
    let decoded = BASE64.decode(text).or_else(|_| BASE64.decode(without_line_breaks(text)));
    decoded.map_err(|_| Error::new(format!("illegal base64 data at input byte {}", base64_fault(text))))
}

/// The position that Go reports for text that is not base64. It reaches a chart's output, since `b64dec` never fails.
fn base64_fault(text: &[u8]) -> usize {
    let mut symbols = text.iter().enumerate().filter(|(_, byte)| !matches!(byte, b'\r' | b'\n'));
    let mut count = 0;
    while let Some((position, byte)) = symbols.next() {
        match (byte, count % 4) {
            (b'A'..=b'Z' | b'a'..=b'z' | b'0'..=b'9' | b'+' | b'/', _) => count += 1,
            (b'=', 2) => match symbols.next() {
                Some((_, b'=')) => return symbols.next().map_or(text.len(), |(position, _)| position),
                Some((position, _)) => return position - 1,
                None => return text.len(),
            },
            (b'=', 3) => return symbols.next().map_or(text.len(), |(position, _)| position),
            _ => return position,
        }
    }
    text.len() - count % 4
}

/// Go stops at the first complete padding, and lets a little text after it pass.
fn decode_base32(text: &[u8]) -> Result<Vec<u8>> {
    let text = without_line_breaks(text);
    let fault = |position: usize| Error::new(format!("illegal base32 data at input byte {position}"));
    let length = text.iter().take_while(|byte| matches!(byte, b'A'..=b'Z' | b'2'..=b'7')).count();
    let (padding, partial) = (&text[length..], length % 8);
    match padding {
        [] if partial == 0 => {}
        [] => return Err(fault(length - partial)),
        [b'=', rest @ ..] if partial >= 2 && rest.len() < 8 => {
            let wanted = rest.get(..7 - partial).ok_or_else(|| fault(text.len()))?;
            if let Some(other) = wanted.iter().position(|byte| *byte != b'=') {
                return Err(fault(length + other));
            }
        }
        _ => return Err(fault(length)),
    }
    let mut lenient = data_encoding::BASE32_NOPAD.specification();
    lenient.check_trailing_bits = false;
    limits::spend(20)?;
    lenient.encoding().ok().and_then(|encoding| encoding.decode(&text[..length]).ok()).ok_or_else(|| fault(length))
}

/// Prints the arguments, and replaces each character for which `replacement` has something.
fn escape(args: Args, replacement: fn(char, &[u8]) -> Option<Vec<u8>>) -> Result<Value> {
    let shown = |value: &Value| if value.is_nil() { "<no value>".into() } else { value.clone() };
    let text = format::print(&args.iter().map(shown).collect::<Vec<_>>())?;
    quote::make_room(&text)?;
    limits::spend(text.len() / 2)?;
    let mut out = Vec::with_capacity(text.len());
    for (c, bytes) in text::pieces(&text) {
        out.extend_from_slice(replacement(c, bytes).as_deref().unwrap_or(bytes));
    }
    ok(out)
}

fn html(c: char, _: &[u8]) -> Option<Vec<u8>> {
    let entities = [('"', "&#34;"), ('\'', "&#39;"), ('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('\0', "\u{FFFD}")];
    entities.into_iter().find(|entity| entity.0 == c).map(|entity| entity.1.into())
}

fn javascript(c: char, _: &[u8]) -> Option<Vec<u8>> {
    match c {
        '\\' | '\'' | '"' => Some(vec![b'\\', c as u8]),
        '\x7F' => None,
        _ => (matches!(c, '<' | '>' | '&' | '=') || !text::is_printable(c))
            .then(|| format!("\\u{:04X}", u32::from(c)).into()),
    }
}
