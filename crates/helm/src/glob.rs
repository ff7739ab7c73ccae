//! The two kinds of file pattern that Helm has. Matching takes the pattern's length times the name's, at worst.

use std::iter::Peekable;
use std::str::Chars;

const MAX_NESTING: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Path,
    Files,
}

enum Token {
    Literal(char),
    /// `?`
    One,
    /// `*`
    WithinName,
    /// `**`
    Anything,
    Class {
        negated: bool,
        ranges: Vec<(char, char)>,
    },
    /// `{a,b}`
    Either(Vec<Vec<Token>>),
}

pub struct Glob(Vec<Token>);

impl Glob {
    /// A pattern of `.helmignore` or `--show-only`: `*`, `?` and `[^a-z]`.
    pub fn path(pattern: &str) -> Option<Self> {
        sequence(&mut pattern.chars().peekable(), Dialect::Path, 0).map(Self)
    }

    /// A pattern of `.Files.Glob`, which adds `**` and `{a,b}`, and negates a class with `!`.
    pub fn files(pattern: &str) -> Option<Self> {
        sequence(&mut pattern.chars().peekable(), Dialect::Files, 0).map(Self)
    }

    pub fn matches(&self, name: &str) -> bool {
        let name: Vec<char> = name.chars().collect();
        let mut reached = vec![false; name.len() + 1];
        reached[0] = true;
        advance(&self.0, &name, &mut reached);
        reached[name.len()]
    }
}

fn sequence(text: &mut Peekable<Chars>, dialect: Dialect, depth: usize) -> Option<Vec<Token>> {
    let mut tokens = Vec::new();
    while let Some(next) = text.next_if(|next| depth == 0 || !matches!(next, ',' | '}')) {
        tokens.push(match next {
            '\\' => Token::Literal(text.next()?),
            '?' => Token::One,
            '*' if dialect == Dialect::Files && text.next_if_eq(&'*').is_some() => Token::Anything,
            '*' => Token::WithinName,
            '[' => class(text, if dialect == Dialect::Files { '!' } else { '^' })?,
            '{' if dialect == Dialect::Files && depth >= MAX_NESTING => return None,
            '{' if dialect == Dialect::Files => {
                let mut choices = vec![sequence(text, dialect, depth + 1)?];
                while text.next() == Some(',') {
                    choices.push(sequence(text, dialect, depth + 1)?);
                }
                Token::Either(choices)
            }
            other => Token::Literal(other),
        });
    }
    Some(tokens)
}

fn class(text: &mut Peekable<Chars>, not: char) -> Option<Token> {
    let negated = text.next_if_eq(&not).is_some();
    let member = |text: &mut Peekable<Chars>| match text.next()? {
        '\\' => text.next(),
        ']' => None,
        other => Some(other),
    };
    let mut ranges = Vec::new();
    while ranges.is_empty() || text.next_if_eq(&']').is_none() {
        let low = member(text)?;
        ranges.push((low, if text.next_if_eq(&'-').is_some() { member(text)? } else { low }));
    }
    Some(Token::Class { negated, ranges })
}

/// `reached[n]` says whether the pattern so far can match the first `n` characters of `name`.
fn advance(tokens: &[Token], name: &[char], reached: &mut [bool]) {
    let step = |reached: &mut [bool], fits: &dyn Fn(char) -> bool| {
        for (at, &letter) in name.iter().enumerate().rev() {
            reached[at + 1] = reached[at] && fits(letter);
        }
        reached[0] = false;
    };
    for token in tokens {
        if !reached.contains(&true) {
            return;
        }
        match token {
            Token::Literal(wanted) => step(reached, &|letter| letter == *wanted),
            Token::One => step(reached, &|letter| letter != '/'),
            Token::Class { negated, ranges } => {
                step(reached, &|letter| ranges.iter().any(|&(low, high)| (low..=high).contains(&letter)) != *negated);
            }
            Token::WithinName | Token::Anything => {
                for (at, &letter) in name.iter().enumerate() {
                    reached[at + 1] |= reached[at] && (letter != '/' || matches!(token, Token::Anything));
                }
            }
            Token::Either(choices) => {
                let before = reached.to_vec();
                reached.fill(false);
                for choice in choices {
                    let mut after = before.clone();
                    advance(choice, name, &mut after);
                    reached.iter_mut().zip(after).for_each(|(any, this)| *any |= this);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Glob;

    #[test]
    fn only_a_double_star_crosses_folders() {
        let matches = |pattern, name| Glob::files(pattern).unwrap().matches(name);
        assert!(matches("a/*.txt", "a/b.txt") && !matches("a/*.txt", "a/b/c.txt"));
        assert!(matches("a/**.txt", "a/b/c.txt"));
        assert!(matches("{a,b/{c,d}}/[!x]?", "b/d/yz") && !matches("{a,b}/[!x]", "a/x"));
        assert!(!Glob::path("a/**").unwrap().matches("a/b/c"));
    }

    #[test]
    fn an_open_class_is_no_pattern() {
        assert!(Glob::path("[a-").is_none() && Glob::path("[]").is_none() && Glob::path("a\\").is_none());
    }
}
