//! Go's patterns for names, which `${VAR#pattern}` and `.sourceignore` share: `*`, `?`, `[a-z]` and `\`.

use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::str::Chars;

enum Token {
    Star,
    /// One character that is in the ranges, or, if `negated`, is not.
    Class {
        ranges: Vec<RangeInclusive<char>>,
        negated: bool,
    },
}

pub struct Glob(Vec<Token>);

impl Glob {
    /// `None` if the pattern is malformed.
    pub fn new(pattern: &str) -> Option<Self> {
        tokenize(pattern).map(Self)
    }

    pub fn matches(&self, name: &str) -> bool {
        !name.is_empty() && matched(&self.0, name.chars(), true) == name.len()
    }
}

#[derive(Clone, Copy)]
pub enum End {
    Front,
    Back,
}

/// `text` without the shortest or the longest match of `pattern` at one end. As in Flux, a match is never empty, and
/// a malformed pattern matches nothing.
pub fn trim<'a>(text: &'a str, pattern: &str, end: End, longest: bool) -> &'a str {
    let Some(mut tokens) = tokenize(pattern) else { return text };
    match end {
        End::Front => &text[matched(&tokens, text.chars(), longest)..],
        End::Back => {
            tokens.reverse();
            &text[..text.len() - matched(&tokens, text.chars().rev(), longest)]
        }
    }
}

/// The bytes that the match takes from the start of `text`. All positions in the pattern advance together, so no
/// pattern causes backtracking.
fn matched(tokens: &[Token], text: impl Iterator<Item = char>, longest: bool) -> usize {
    let mut reached = vec![false; tokens.len() + 1];
    let mut next = reached.clone();
    reached[0] = true;
    pass_stars(tokens, &mut reached);
    let (mut length, mut best) = (0, 0);
    for c in text {
        next.fill(false);
        for (at, token) in tokens.iter().enumerate().filter(|(at, _)| reached[*at]) {
            match token {
                Token::Star => next[at] = true,
                Token::Class { ranges, negated } => next[at + 1] |= ranges.iter().any(|r| r.contains(&c)) != *negated,
            }
        }
        pass_stars(tokens, &mut next);
        std::mem::swap(&mut reached, &mut next);
        length += c.len_utf8();
        if reached[tokens.len()] {
            best = length;
            if !longest {
                break;
            }
        }
    }
    best
}

fn pass_stars(tokens: &[Token], reached: &mut [bool]) {
    for (at, token) in tokens.iter().enumerate() {
        reached[at + 1] |= reached[at] && matches!(token, Token::Star);
    }
}

fn tokenize(pattern: &str) -> Option<Vec<Token>> {
    let mut chars = pattern.chars().peekable();
    let mut tokens = Vec::new();
    while let Some(&c) = chars.peek() {
        tokens.push(match chars.next_if(|_| matches!(c, '*' | '?' | '[')) {
            Some('*') => Token::Star,
            Some('?') => Token::Class { ranges: Vec::new(), negated: true },
            Some(_) => class(&mut chars)?,
            None => literal(&mut chars).map(|c| Token::Class { ranges: vec![c..=c], negated: false })?,
        });
    }
    Some(tokens)
}

fn class(chars: &mut Peekable<Chars>) -> Option<Token> {
    let negated = chars.next_if_eq(&'^').is_some();
    let mut ranges = Vec::new();
    while chars.next_if_eq(&']').is_none() {
        let low = literal(chars)?;
        ranges.push(low..=if chars.next_if_eq(&'-').is_some() { literal(chars)? } else { low });
    }
    Some(Token::Class { ranges, negated })
}

fn literal(chars: &mut Peekable<Chars>) -> Option<char> {
    chars.next_if_eq(&'\\');
    chars.next()
}
