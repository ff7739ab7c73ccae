//! Strings in Go's quotes.

use crate::syntax::literal::ESCAPES;
use crate::{Result, limits, text};

/// Counts the work of escaping the text, and checks that the result would fit.
pub fn make_room(text: &[u8]) -> Result<()> {
    limits::spend(text.len() / 8)?;
    limits::reserve(text.len().saturating_mul(6))
}

pub fn quoted(text: &[u8], quote: u8, ascii_only: bool) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len() + 2);
    out.push(quote);
    for (c, bytes) in text::pieces(text) {
        let printable = text::is_printable(c) && !text::is_invalid(bytes) && (c.is_ascii() || !ascii_only);
        match *bytes {
            [byte] if byte == quote || byte == b'\\' => out.extend([b'\\', byte]),
            [byte] if printable => out.push(byte),
            _ if printable => out.extend_from_slice(bytes),
            [byte] if let Some((letter, _)) = ESCAPES.iter().find(|escape| escape.1 == byte) => {
                out.extend([b'\\', *letter])
            }
            [byte] => out.extend(format!("\\x{byte:02x}").bytes()),
            [_, _, _, _] => out.extend(format!("\\U{:08x}", u32::from(c)).bytes()),
            _ => out.extend(format!("\\u{:04x}", u32::from(c)).bytes()),
        }
    }
    out.push(quote);
    out
}

/// Whether the text can stand between back quotes, on one line.
pub fn can_be_raw(text: &[u8]) -> bool {
    let fits = |c: char| c == '\t' || !(c.is_ascii_control() || c == '`' || c == '\u{FEFF}');
    std::str::from_utf8(text).is_ok_and(|text| text.chars().all(fits))
}
