//! URLs as Go's `net/url` reads and writes them. Unlike a browser, it normalizes nothing.

use super::{Args, Function, ok, pure};
use crate::{Error, Map, Param, Result, Str, Value, limits};

pub const TABLE: &[Function] = &[
    pure("urlParse", &[Param::String], |a| {
        limits::spend(10 + a.text(0).len() / 4)?;
        parse(a.text(0)).map(Value::Map).ok_or_else(invalid)
    }),
    pure("urlJoin", &[Param::Map], join),
];

/// What stays unescaped in each part, besides letters, digits and `-_.~`.
const HOST: &[u8] = b"!$&'()*+,;=:[]<>\"";
const PATH: &[u8] = b"$&+,/:;=@";
const USER: &[u8] = b"$&+,;=";
const FRAGMENT: &[u8] = b"$&+,/:;=?@!()*";

fn invalid() -> Error {
    Error::new("the URL is not valid")
}

fn is_kept(byte: u8, kept: &[u8]) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) || kept.contains(&byte)
}

pub fn escape(text: &[u8], kept: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    for &byte in text {
        if is_kept(byte, kept) { out.push(byte) } else { out.extend(format!("%{byte:02X}").bytes()) }
    }
    out
}

fn unescape(text: &[u8]) -> Option<Vec<u8>> {
    let mut parts = text.split(|byte| *byte == b'%');
    let mut out = parts.next()?.to_vec();
    for part in parts {
        let (code, rest) = part.split_at_checked(2)?;
        out.extend(hex::decode(code).ok()?.iter().chain(rest));
    }
    Some(out)
}

fn cut(text: &[u8], separator: u8) -> (&[u8], Option<&[u8]>) {
    memchr::memchr(separator, text).map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

fn parse(url: &[u8]) -> Option<Map> {
    let (url, fragment) = cut(url, b'#');
    (!url.iter().any(u8::is_ascii_control)).then_some(())?;
    let in_scheme = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    let (scheme, rest) = match cut(url, b':') {
        (scheme @ [first, ..], Some(rest)) if first.is_ascii_alphabetic() && scheme.iter().all(in_scheme) => {
            (scheme, rest)
        }
        _ => (&[][..], url),
    };
    let (mut path, query) = cut(rest, b'?');
    let mut opaque = &[][..];
    let mut authority = &[][..];
    if !path.starts_with(b"/") && !scheme.is_empty() {
        opaque = std::mem::take(&mut path);
    } else if cut(path, b'/').0.contains(&b':') {
        return None;
    } else if let Some(after) = path.strip_prefix(b"//").filter(|after| !scheme.is_empty() || !after.starts_with(b"/"))
    {
        authority = cut(after, b'/').0;
        path = &after[authority.len()..];
    }
    let at = memchr::memrchr(b'@', authority);
    let scheme = scheme.to_ascii_lowercase();
    let (host, hostname) = host(&authority[at.map_or(0, |at| at + 1)..], &scheme)?;
    let parts = [
        ("scheme", scheme),
        ("userinfo", at.map_or(Some(Vec::new()), |at| user_info(&authority[..at]))?),
        ("host", host),
        ("hostname", hostname),
        ("path", unescape(path)?),
        ("query", query.unwrap_or_default().to_vec()),
        ("opaque", opaque.to_vec()),
        ("fragment", unescape(fragment.unwrap_or_default())?),
    ];
    Some(parts.into_iter().map(|(key, part)| (key, part.into())).collect())
}

/// The host with and without its port.
fn host(text: &[u8], scheme: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let (name, port) = match text {
        [b'[', rest @ ..] => {
            let (address, after) = cut(rest, b']');
            std::str::from_utf8(cut(address, b'%').0).ok()?.parse::<std::net::Ipv6Addr>().ok()?;
            (address, if after?.is_empty() { &[][..] } else { after?.strip_prefix(b":")? })
        }
        _ if text.contains(&b'[') => return None,
        _ => {
            // Only some schemes may list several hosts.
            let find = if matches!(scheme, b"http" | b"https") { memchr::memchr } else { memchr::memrchr };
            find(b':', text).map_or((text, &[][..]), |colon| (&text[..colon], &text[colon + 1..]))
        }
    };
    let allowed = |(at, &byte): (usize, &u8)| match byte {
        b'%' => matches!(text[at + 1..], [b'2', b'5', ..] | [b'8'..=b'f', ..]),
        _ => !byte.is_ascii() || is_kept(byte, HOST),
    };
    (port.iter().all(u8::is_ascii_digit) && text.iter().enumerate().all(allowed)).then_some(())?;
    unescape(text).zip(unescape(name))
}

/// `user` or `user:password`, escaped anew.
fn user_info(text: &[u8]) -> Option<Vec<u8>> {
    text.iter().all(|byte| is_kept(*byte, b":!$&'()*+,;=%@")).then_some(())?;
    let parts = text.splitn(2, |byte| *byte == b':').map(|part| Some(escape(&unescape(part)?, USER)));
    Some(parts.collect::<Option<Vec<_>>>()?.join(&b':'))
}

fn join(args: Args) -> Result<Value> {
    let part = |key: &str| match args.map(0)?.get(key) {
        None => Ok(Str::default()),
        Some(Value::String(text)) => crate::format::quote::make_room(&text).map(|()| text),
        Some(other) => Err(args.expected(&format!("a string as the {key}"), &other)),
    };
    let marked = |before: &[u8], text: &[u8], after: &[u8]| {
        if text.is_empty() { Vec::new() } else { [before, text, after].concat() }
    };
    let (scheme, host, path, opaque) = (part("scheme")?, part("host")?, part("path")?, part("opaque")?);
    let user = user_info(&part("userinfo")?).ok_or_else(invalid)?;
    let mut out = marked(b"", &scheme, b":");
    if opaque.is_empty() {
        if !host.is_empty() || !user.is_empty() || !scheme.is_empty() && !path.is_empty() {
            out.extend([b"//".to_vec(), marked(b"", &user, b"@"), escape(&host, HOST)].concat());
        }
        if !host.is_empty() && path.first().is_some_and(|first| *first != b'/') {
            out.push(b'/');
        } else if out.is_empty() && cut(&path, b'/').0.contains(&b':') {
            out.extend(b"./");
        }
        out.extend(if &*path == b"*" { path.to_vec() } else { escape(&path, PATH) });
    }
    ok([
        out,
        opaque.to_vec(),
        marked(b"?", &part("query")?, b""),
        marked(b"#", &escape(&part("fragment")?, FRAGMENT), b""),
    ]
    .concat())
}
