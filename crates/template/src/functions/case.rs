//! Upper and lower case, and the words of a name.

use super::{Args, Function, ok, pure};
use crate::text::{self, is_letter, is_lower, is_upper, lower, upper};
use crate::{Param, Result, Value, limits};

const TEXT: &[Param] = &[Param::String];

pub const TABLE: &[Function] = &[
    pure("upper", TEXT, |a| {
        if a.text(0).is_ascii() { ok(a.text(0).to_ascii_uppercase()) } else { map(a, |_, c| upper(c)) }
    }),
    pure("lower", TEXT, |a| {
        if a.text(0).is_ascii() { ok(a.text(0).to_ascii_lowercase()) } else { map(a, |_, c| lower(c)) }
    }),
    pure("title", TEXT, |a| map(a, |before, c| if separates_words(before) { upper(c) } else { c })),
    pure("untitle", TEXT, |a| map(a, |before, c| if before.is_whitespace() { lower(c) } else { c })),
    pure("swapcase", TEXT, |a| {
        map(a, |_, c| {
            if is_upper(c) {
                lower(c)
            } else if is_lower(c) {
                upper(c)
            } else {
                c
            }
        })
    }),
    pure("nospace", TEXT, |a| {
        let text = a.text(0);
        limits::spend(text.len() / 8)?;
        match latin1(text).any(char::is_whitespace) {
            true => ok(latin1(text).filter(|c| !c.is_whitespace()).collect::<String>()),
            false => ok(text),
        }
    }),
    pure("initials", TEXT, |a| {
        limits::spend(a.text(0).len() / 8)?;
        let text: String = latin1(a.text(0)).collect();
        ok(text.split_whitespace().filter_map(|word| word.chars().next()).collect::<String>())
    }),
    pure("camelcase", TEXT, |a| ok(pascal_case(&characters(a)?))),
    pure("snakecase", TEXT, |a| separate_words(a, '_')),
    pure("kebabcase", TEXT, |a| separate_words(a, '-')),
];

fn characters(args: Args) -> Result<Vec<char>> {
    limits::spend(args.text(0).len() / 2)?;
    limits::reserve(args.text(0).len() * 8)?;
    Ok(text::chars(args.text(0)).collect())
}

/// Changes each character, given the one before it.
fn map(args: Args, change: impl Fn(char, char) -> char) -> Result<Value> {
    let mut before = ' ';
    ok(characters(args)?.into_iter().map(|c| change(std::mem::replace(&mut before, c), c)).collect::<String>())
}

/// Some of Sprig's functions take each byte for a character.
fn latin1(text: &[u8]) -> impl Iterator<Item = char> {
    text.iter().copied().map(char::from)
}

fn separates_words(c: char) -> bool {
    if c.is_ascii() { !text::is_word(c) } else { c.is_whitespace() }
}

fn is_connector(c: char) -> bool {
    c == '-' || c == '_' || c.is_whitespace()
}

/// Drops the connector before each word but the first, and starts the word with a capital. A word that starts with a
/// capital has the further capitals of its start lowered.
fn pascal_case(text: &[char]) -> String {
    let leading = text.iter().take_while(|c| is_connector(**c)).count();
    let mut out: String = text[..leading].iter().collect();
    if leading == text.len() {
        out.extend(text.last());
    }
    let mut lowering = false;
    for (position, &c) in text.iter().enumerate().skip(leading) {
        if is_connector(c) {
            out.extend(text.get(position + 1).is_none_or(|next| is_connector(*next)).then_some(c));
        } else if position == leading || is_connector(text[position - 1]) {
            lowering = is_upper(c);
            out.push(upper(c));
        } else {
            lowering &= is_upper(c);
            out.push(if lowering { lower(c) } else { c });
        }
    }
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Word {
    Capitalized,
    Lower,
    Number,
    Connectors,
    Punctuation,
    Other,
}

/// A letter of a script with spaces between its words.
fn is_alphabetic(c: char) -> bool {
    is_letter(c) && !matches!(c, '\u{3400}'..='\u{4D85}' | '\u{4E00}'..='\u{9FCC}' | '\u{20000}'..='\u{2B81D}')
}

/// The kind and length of the first word. `HTTPServer` starts with the word `HTTP`.
fn first_word(text: &[char]) -> Option<(Word, usize)> {
    let (&first, rest) = text.split_first()?;
    let run = |member: &dyn Fn(char) -> bool| 1 + rest.iter().take_while(|c| member(**c)).count();
    let small = |c| is_alphabetic(c) && !is_upper(c);
    Some(match first {
        _ if is_connector(first) => (Word::Connectors, run(&is_connector)),
        _ if text::is_punctuation(first) => (Word::Punctuation, run(&text::is_punctuation)),
        _ if is_upper(first) => match run(&is_upper) {
            1 => (Word::Capitalized, run(&small)),
            capitals => (Word::Capitalized, capitals - usize::from(text.get(capitals).is_some_and(|c| small(*c)))),
        },
        _ if small(first) => (Word::Lower, run(&small)),
        _ if first.is_numeric() => (Word::Number, run(&char::is_numeric)),
        _ => {
            (Word::Other, run(&|c| !(is_connector(c) || is_alphabetic(c) || c.is_numeric() || text::is_punctuation(c))))
        }
    })
}

/// A number joins the small letters after it, as in `http_2xx`, or else the word before it, as in `http2_server`.
fn separate_words(args: Args, connector: char) -> Result<Value> {
    let mut bytes = args.text(0);
    let mut readable = characters(args)?;
    readable.retain(|c| *c != char::REPLACEMENT_CHARACTER);
    let mut remaining = &readable[..];
    let mut out = Vec::new();
    let mut before = Word::Connectors;
    // Small letters and digits that began with a number stay together.
    let mut in_number = false;
    while let Some((word, length)) = first_word(remaining) {
        remaining = &remaining[length..];
        let separated = match (before, word) {
            (Word::Connectors | Word::Punctuation, _) | (_, Word::Connectors | Word::Punctuation) => false,
            (_, Word::Lower | Word::Number) if in_number => false,
            (_, Word::Number) => matches!(first_word(remaining), Some((Word::Lower, _))),
            _ => true,
        };
        out.extend(separated.then_some(connector as u8));
        for (c, piece) in text::pieces(take_readable(&mut bytes, length)) {
            match word {
                Word::Connectors if is_connector(c) => text::push_char(&mut out, connector),
                Word::Connectors | Word::Capitalized => text::push_char(&mut out, lower(c)),
                _ => out.extend_from_slice(piece),
            }
        }
        in_number = word == Word::Number || in_number && word == Word::Lower;
        before = word;
    }
    out.extend_from_slice(bytes);
    ok(out)
}

/// Takes that many characters. Bytes that are not UTF-8 go with the character after them.
fn take_readable<'a>(bytes: &mut &'a [u8], mut count: usize) -> &'a [u8] {
    let mut size = 0;
    for (c, piece) in text::pieces(bytes) {
        if count == 0 {
            break;
        }
        count -= usize::from(c != char::REPLACEMENT_CHARACTER);
        size += piece.len();
    }
    bytes.split_off(..size).unwrap_or_default()
}
