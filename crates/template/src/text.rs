//! Characters as Go sees them, in strings that need not be UTF-8.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicodeRange, HirKind};

/// The first character and its size. A byte that is not UTF-8 is U+FFFD, of size 1.
#[inline]
pub fn first_char(text: &[u8]) -> Option<(char, usize)> {
    let first = *text.first()?;
    if first.is_ascii() {
        return Some((char::from(first), 1));
    }
    let valid = text[..text.len().min(4)].utf8_chunks().next()?.valid().chars().next();
    Some(valid.map_or((char::REPLACEMENT_CHARACTER, 1), |c| (c, c.len_utf8())))
}

fn last_char(text: &[u8]) -> Option<(char, usize)> {
    let ending = |size| first_char(&text[text.len() - size..]).filter(|found| found.1 == size);
    (1..=text.len().min(4)).rev().find_map(ending)
}

/// Each character with its bytes.
pub fn pieces(mut text: &[u8]) -> impl Iterator<Item = (char, &[u8])> {
    std::iter::from_fn(move || {
        let (c, size) = first_char(text)?;
        Some((c, text.split_off(..size)?))
    })
}

pub fn chars(text: &[u8]) -> impl Iterator<Item = char> {
    pieces(text).map(|(c, _)| c)
}

/// Whether a piece is a byte that is not UTF-8.
pub fn is_invalid(piece: &[u8]) -> bool {
    matches!(piece, [0x80..=0xFF])
}

pub fn push_char(out: &mut Vec<u8>, c: char) {
    out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
}

pub fn trim(mut text: &[u8], unwanted: impl Fn(char) -> bool) -> &[u8] {
    while let Some((_, size)) = first_char(text).filter(|(c, _)| unwanted(*c)) {
        text = &text[size..];
    }
    while let Some((_, size)) = last_char(text).filter(|(c, _)| unwanted(*c)) {
        text = &text[..text.len() - size];
    }
    text
}

/// Go changes case one character for one, so `ß` stays.
pub fn upper(c: char) -> char {
    let mut mapped = c.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(c) } else { c }
}

pub fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

/// Defines a test for Unicode categories, whose table is read only when a character outside ASCII needs it.
macro_rules! category {
    ($name:ident, $class:literal, $ascii:expr) => {
        #[inline]
        pub fn $name(c: char) -> bool {
            static RANGES: LazyLock<Vec<ClassUnicodeRange>> = LazyLock::new(|| ranges($class));
            if c.is_ascii() { $ascii(&c) } else { is_among(&RANGES, c) }
        }
    };
}

category!(is_printable, r"[\pL\pM\pN\pP\pS]", |c: &char| !c.is_ascii_control());
category!(is_letter, r"\pL", char::is_ascii_alphabetic);
category!(is_digit, r"\p{Nd}", char::is_ascii_digit);
category!(is_upper, r"\p{Lu}", char::is_ascii_uppercase);
category!(is_lower, r"\p{Ll}", char::is_ascii_lowercase);
category!(is_punctuation, r"\pP", |c: &char| c.is_ascii_punctuation() && !"$+<=>^`|~".contains(*c));

/// Whether the character can be part of a name.
pub fn is_word(c: char) -> bool {
    c == '_' || is_letter(c) || is_digit(c)
}

fn ranges(class: &str) -> Vec<ClassUnicodeRange> {
    match regex_syntax::parse(class).map(|tree| tree.into_kind()) {
        Ok(HirKind::Class(Class::Unicode(class))) => class.ranges().to_vec(),
        _ => Vec::new(),
    }
}

fn is_among(ranges: &[ClassUnicodeRange], c: char) -> bool {
    ranges.get(ranges.partition_point(|range| range.end() < c)).is_some_and(|range| range.start() <= c)
}
