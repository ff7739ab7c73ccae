//! Strings. As in Go, lengths and positions count bytes.

use memchr::memmem;

use super::{Args, Function, lists, ok, pure};
use crate::Param::{Any, Int, String};
use crate::format::{self, quote};
use crate::{Error, List, Map, Result, Str, Type, Value, limits, text};

pub const TABLE: &[Function] = &[
    pure("toString", &[Any], |a| ok(to_string(&a[0])?)),
    pure("toStrings", &[Any], |a| ok(List::strings(to_strings(&a[0])?))),
    pure("quote", &[], |a| each_given(a, quoted)).rest(Any),
    pure("squote", &[], |a| each_given(a, |value| Ok([b"'", &*format::to_text(value)?, b"'"].concat()))).rest(Any),
    pure("cat", &[], |a| each_given(a, format::to_text)).rest(Any),
    pure("trim", &[String], |a| ok(text::trim(a.text(0), char::is_whitespace))),
    pure("trimAll", &[String, String], |a| {
        limits::spend(a.text(1).len() / 16)?;
        let unwanted: foldhash::HashSet<char> = text::chars(a.text(0)).collect();
        ok(text::trim(a.text(1), |c| unwanted.contains(&c)))
    })
    .also(&["trimall"]),
    pure("trimPrefix", &[String, String], |a| Ok(a.text(1).strip_prefix(a.text(0)).map_or(a[1].clone(), Value::from))),
    pure("trimSuffix", &[String, String], |a| Ok(a.text(1).strip_suffix(a.text(0)).map_or(a[1].clone(), Value::from))),
    pure("contains", &[String, String], |a| ok(memmem::find(a.text(1), a.text(0)).is_some())),
    pure("hasPrefix", &[String, String], |a| ok(a.text(1).starts_with(a.text(0)))),
    pure("hasSuffix", &[String, String], |a| ok(a.text(1).ends_with(a.text(0)))),
    pure("trunc", &[Int, String], truncate),
    pure("substr", &[Int, Int, String], substring),
    pure("abbrev", &[Int, String], |a| ok(abbreviate(a.text(1), 0, a.int(0)))),
    pure("abbrevboth", &[Int, Int, String], |a| ok(abbreviate(a.text(2), a.int(0), a.int(1)))),
    pure("repeat", &[Int, String], |a| {
        limits::reserve(a.count(0)?.saturating_mul(a.text(1).len()))?;
        ok(a.text(1).repeat(a.count(0)?))
    }),
    pure("indent", &[Int, String], |a| indent(a, b"")),
    pure("nindent", &[Int, String], |a| indent(a, b"\n")),
    pure("replace", &[String, String, String], replace),
    pure("plural", &[String, String, Int], |a| ok(a[usize::from(a.int(2) != 1)].clone())),
    pure("wrap", &[Int, String], |a| wrap(a.text(1), a.int(0), b"", false)),
    pure("wrapWith", &[Int, String, String], |a| wrap(a.text(2), a.int(0), a.text(1), true)),
    pure("join", &[String, Any], |a| join(to_strings(&a[1])?.into_iter().map(Ok), a.text(0))),
    pure("splitList", &[String, String], |a| ok(List::strings(split(a.text(1), a.text(0), -1)?))),
    pure("split", &[String, String], |a| numbered(split(a.text(1), a.text(0), -1)?)),
    pure("splitn", &[String, Int, String], |a| numbered(split(a.text(2), a.text(0), a.int(1))?)),
];

/// Unlike `%v`, this takes bytes for text.
pub fn to_string(value: &Value) -> Result<Str> {
    if let Value::Bytes(bytes) = value { Ok(bytes.clone()) } else { format::to_text(value) }
}

/// A list's members, or else the value itself, without any nil.
pub fn to_strings(value: &Value) -> Result<Vec<Str>> {
    let list = lists::as_list(value)?;
    let members = list.as_deref().unwrap_or(std::slice::from_ref(value));
    limits::spend(members.len() / 2)?;
    members.iter().filter(|member| !member.is_nil()).map(to_string).collect()
}

fn quoted(value: &Value) -> Result<Vec<u8>> {
    let text = to_string(value)?;
    quote::make_room(&text)?;
    Ok(quote::quoted(&text, b'"', false))
}

fn each_given<T: AsRef<[u8]>>(args: Args, print: impl Fn(&Value) -> Result<T>) -> Result<Value> {
    join(args.iter().filter(|value| !value.is_nil()).map(print), b" ")
}

pub fn join<T: AsRef<[u8]>>(parts: impl Iterator<Item = Result<T>>, separator: &[u8]) -> Result<Value> {
    let mut out = Vec::new();
    for (position, part) in parts.enumerate() {
        limits::spend(1)?;
        limits::append(&mut out, if position > 0 { separator } else { b"" })?;
        limits::append(&mut out, part?.as_ref())?;
    }
    ok(out)
}

/// A negative length keeps the end.
fn truncate(args: Args) -> Result<Value> {
    let (length, text) = (args.int(0), args.text(1));
    match length.unsigned_abs() as usize {
        kept if kept >= text.len() => ok(args[1].clone()),
        kept if length < 0 => ok(&text[text.len() - kept..]),
        kept => ok(&text[..kept]),
    }
}

fn substring(args: Args) -> Result<Value> {
    let (start, end, text) = (args.int(0), usize::try_from(args.int(1)), args.text(2));
    let part = match usize::try_from(start) {
        Ok(start) => text.get(start..end.unwrap_or(usize::MAX).min(text.len())),
        Err(_) => end.ok().and_then(|end| text.get(..end)),
    };
    part.map(Value::from).ok_or_else(|| Error::new("the range is outside the string"))
}

/// At most `width` bytes from about `offset`, with `...` for what is left out.
fn abbreviate(text: &[u8], offset: i64, width: i64) -> Vec<u8> {
    if width < if offset > 0 { 7 } else { 4 } || text.len() <= width as usize {
        return text.to_vec();
    }
    let room = width as usize - 3;
    match (offset.max(0) as usize).min(text.len() - room) {
        ..=4 => [&text[..room], b"..."].concat(),
        offset if offset + room < text.len() => [b"...", &text[offset..offset + room - 3], b"..."].concat(),
        offset => [b"...", &text[offset..]].concat(),
    }
}

fn indent(args: Args, start: &[u8]) -> Result<Value> {
    let (width, text) = (args.count(0)?, args.text(1));
    let lines = 1 + memchr::memchr_iter(b'\n', text).count();
    let size = width.saturating_mul(lines).saturating_add(text.len() + start.len());
    limits::reserve(size)?;
    limits::spend(lines / 4)?;
    let mut out = Vec::with_capacity(size);
    out.extend_from_slice(start);
    let mut done = 0;
    for end in memchr::memchr_iter(b'\n', text).map(|at| at + 1).chain([text.len()]) {
        out.resize(out.len() + width, b' ');
        out.extend_from_slice(&text[done..end]);
        done = end;
    }
    ok(out)
}

fn replace(args: Args) -> Result<Value> {
    let mut parts = split(args.text(2), args.text(0), -1)?;
    if args.text(0).is_empty() {
        // Nothing is found at both ends, too.
        parts.insert(0, b"");
        parts.push(b"");
    }
    join(parts.into_iter().map(Ok), args.text(1))
}

/// Into at most `most` parts, unless that is negative. An empty separator splits between characters.
fn split<'a>(text: &'a [u8], separator: &[u8], most: i64) -> Result<Vec<&'a [u8]>> {
    if most == 0 || text.is_empty() && separator.is_empty() {
        return Ok(Vec::new());
    }
    let mut rest = text;
    let mut parts = Vec::new();
    while parts.len() as i64 != most.wrapping_sub(1) {
        let end = match separator {
            [] => text::first_char(rest).map(|(_, size)| size).filter(|size| *size < rest.len()),
            _ => memmem::find(rest, separator),
        };
        let Some(end) = end else { break };
        limits::spend(1)?;
        limits::reserve_items(2 * parts.len())?;
        parts.push(&rest[..end]);
        rest = &rest[end + separator.len()..];
    }
    parts.push(rest);
    Ok(parts)
}

fn numbered(parts: Vec<&[u8]>) -> Result<Value> {
    limits::spend(4 * parts.len())?;
    limits::reserve_items(6 * parts.len())?;
    let map: Map =
        parts.into_iter().enumerate().map(|(position, part)| (format!("_{position}"), part.into())).collect();
    ok(map.with_type(Type::STRING_MAP))
}

fn wrap(mut text: &[u8], width: i64, separator: &[u8], split_words: bool) -> Result<Value> {
    let width = width.max(1) as usize;
    let mut out = Vec::new();
    while text.len() > width {
        limits::spend(1)?;
        let (end, next) = match memchr::memrchr(b' ', &text[..=width]) {
            _ if text[0] == b' ' => {
                text = &text[1..];
                continue;
            }
            Some(space) => (space, space + 1),
            None if split_words => (width, width),
            None if let Some(space) = memchr::memchr(b' ', text) => (space, space + 1),
            None => break,
        };
        out.extend_from_slice(&text[..end]);
        limits::append(&mut out, if separator.is_empty() { b"\n" } else { separator })?;
        text = &text[next..];
    }
    out.extend_from_slice(text);
    ok(out)
}
