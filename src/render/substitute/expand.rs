//! The `${VAR}` language of Flux's post-build substitution. It looks like bash, and where the two differ this is Flux's.

use super::Variables;
use crate::render::glob::{self, End};

const MAX_DEPTH: usize = 32;
/// How many bytes the expressions of one object may read and write. The API server takes no object this large.
pub const OBJECT_BUDGET: usize = 4 << 20;
/// The same for all objects of a render.
pub const RENDER_BUDGET: usize = 64 << 20;

/// Why a text cannot be expanded.
#[derive(Debug, PartialEq)]
pub enum Fault<'t> {
    /// The start of the expression, such as `${NAME`.
    Unset(&'t str),
    /// The expression, as far as it could be read.
    Malformed(&'t str),
    /// The start of a `${NAME:offset:length}` that has a negative length or cuts a character in two.
    BadRange(&'t str),
    TooDeep,
    TooLarge,
}

/// Expands the texts of one render.
pub struct Expander<'v> {
    variables: &'v Variables,
    /// Of all objects so far.
    spent: usize,
    /// What `spent` may reach during this object.
    limit: usize,
    /// Whether a value of one line loses the line break at its end.
    trims: bool,
    /// How often a variable from a Secret was read.
    secret_reads: usize,
    /// What expressions made of such variables, which is as secret as they are.
    pub derived: Vec<String>,
}

/// The unread end of a text.
struct Input<'t> {
    rest: &'t str,
    depth: usize,
    /// Inside a default that is not needed, and whose variables need not be set.
    skipping: bool,
}

impl<'t> Input<'t> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn eat_any(&mut self, tokens: &[&'static str]) -> Option<&'static str> {
        tokens.iter().copied().find(|token| self.eat(token))
    }

    fn take_until(&mut self, stop: impl Fn(char) -> bool) -> &'t str {
        let (taken, rest) = self.rest.split_at(self.rest.find(stop).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// What has been read since the input was `start`.
    fn since(&self, start: &'t str) -> &'t str {
        &start[..start.len() - self.rest.len()]
    }
}

/// Each pair of characters stands for its second.
const TEXT_ESCAPES: &[&str] = &["$$"];
const REPLACE_ESCAPES: &[&str] = &["$$", "\\/", "\\\\"];
const DEFAULT_OPERATORS: &[&str] = &[":=", ":-", ":?", ":+", "="];
const OTHER_OPERATORS: &[&str] = &[":", "^^", "^", ",,", ",", "##", "#", "%%", "%", "//", "/#", "/%", "/"];

impl<'v> Expander<'v> {
    pub fn new(variables: &'v Variables) -> Self {
        Self { variables, spent: 0, limit: OBJECT_BUDGET, trims: false, secret_reads: 0, derived: Vec::new() }
    }

    pub fn start_object(&mut self) {
        self.limit = RENDER_BUDGET.min(self.spent.saturating_add(OBJECT_BUDGET));
    }

    /// With `trims`, a value of one line loses the line break at its end.
    pub fn expand<'t>(&mut self, text: &'t str, trims: bool) -> Result<String, Fault<'t>> {
        self.trims = trims;
        self.word(&mut Input { rest: text, depth: 0, skipping: false }, &[], TEXT_ESCAPES)
    }

    fn spend<'t>(&mut self, bytes: usize) -> Result<(), Fault<'t>> {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent > self.limit { Err(Fault::TooLarge) } else { Ok(()) }
    }

    /// Text and expressions, up to one of `stops` or the end.
    fn word<'t>(
        &mut self,
        input: &mut Input<'t>,
        stops: &[char],
        escapes: &[&'static str],
    ) -> Result<String, Fault<'t>> {
        let mut word = String::new();
        loop {
            word += input.take_until(|c| c == '$' || c == '\\' || stops.contains(&c));
            if let Some(escape) = input.eat_any(escapes) {
                word += &escape[1..];
            } else if input.rest.starts_with("${") {
                word += &self.expression(input)?;
            } else if let Some(literal) = input.eat_any(&["$", "\\"]) {
                word += literal;
            } else {
                return Ok(word);
            }
        }
    }

    fn expression<'t>(&mut self, input: &mut Input<'t>) -> Result<String, Fault<'t>> {
        if input.depth == MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        let (start, secret_reads) = (input.rest, self.secret_reads);
        input.eat("${");
        let length = input.eat("#");
        let name = input.take_until(|c| !c.is_alphanumeric() && c != '_');
        let head = input.since(start);
        let malformed = Fault::Malformed(&start[..start.ceil_char_boundary(head.len() + 1)]);
        let variable = self.variables.get(name);
        self.secret_reads += usize::from(variable.is_some_and(|variable| variable.secret));
        let value = variable.map_or("", |variable| if self.trims { variable.trimmed() } else { &variable.value });
        self.spend(value.len())?;

        input.depth += 1;
        let has_default = !length && input.eat_any(DEFAULT_OPERATORS).is_some();
        let result = if has_default {
            Some(self.or_default(input, value)?)
        } else if length {
            Some(value.len().to_string())
        } else if let Some(operator) = input.eat_any(OTHER_OPERATORS) {
            self.function(input, operator, value, head)?
        } else {
            Some(value.to_owned())
        };
        input.depth -= 1;

        let result = result.filter(|_| !name.is_empty() && input.eat("}")).ok_or(malformed)?;
        if variable.is_none() && !has_default && !input.skipping {
            return Err(Fault::Unset(head));
        }
        // The expressions inside a default have been noted one by one.
        if self.secret_reads > secret_reads && !length && !(has_default && value.is_empty()) {
            self.derived.push(result.clone());
        }
        Ok(result)
    }

    /// Flux gives all five operators this one meaning, `:+` and `:?` included.
    fn or_default<'t>(&mut self, input: &mut Input<'t>, value: &str) -> Result<String, Fault<'t>> {
        let outer = input.skipping;
        input.skipping |= !value.is_empty();
        let default = self.word(input, &['}'], &[])?;
        input.skipping = outer;
        Ok(if value.is_empty() { default } else { value.to_owned() })
    }

    /// `None` if an argument is missing.
    fn function<'t>(
        &mut self,
        input: &mut Input<'t>,
        operator: &str,
        value: &str,
        head: &'t str,
    ) -> Result<Option<String>, Fault<'t>> {
        let (first, others) = value.split_at(value.ceil_char_boundary(1));
        Ok(Some(match operator {
            "^^" => value.to_uppercase(),
            ",," => value.to_lowercase(),
            "^" => first.to_uppercase() + others,
            "," => first.to_lowercase() + others,
            ":" => {
                let offset = self.word(input, &[':', '}'], &[])?;
                let length = if input.eat(":") { Some(self.word(input, &['}'], &[])?) } else { None };
                substring(value, &offset, length.as_deref()).ok_or(Fault::BadRange(head))?.to_owned()
            }
            "#" | "##" | "%" | "%%" => {
                let pattern = self.word(input, &['}'], &[])?;
                self.spend(value.len().saturating_mul(pattern.len()))?;
                let end = if operator.starts_with('#') { End::Front } else { End::Back };
                glob::trim(value, &pattern, end, operator.len() == 2).to_owned()
            }
            _ => {
                let old = self.word(input, &['/'], REPLACE_ESCAPES)?;
                if !input.eat("/") {
                    return Ok(None);
                }
                let new = self.word(input, &['}'], REPLACE_ESCAPES)?;
                self.spend(value.matches(&old).count().saturating_mul(new.len()))?;
                replace(value, operator, &old, &new)
            }
        }))
    }
}

/// Counts bytes. An argument that is no integer leaves the value whole.
fn substring<'a>(value: &'a str, offset: &str, length: Option<&str>) -> Option<&'a str> {
    let (Ok(offset), Ok(length)) = (offset.parse::<isize>(), length.map_or(Ok(isize::MAX), str::parse)) else {
        return Some(value);
    };
    let start = usize::try_from(offset).unwrap_or_else(|_| value.len().saturating_add_signed(offset)).min(value.len());
    let end = start.saturating_add(usize::try_from(length).ok()?).min(value.len());
    value.get(start..end)
}

/// `old` is literal text, not a pattern.
fn replace(value: &str, operator: &str, old: &str, new: &str) -> String {
    let replaced = match operator {
        "/#" => value.strip_prefix(old).map(|rest| [new, rest].concat()),
        "/%" => value.strip_suffix(old).map(|rest| [rest, new].concat()),
        "//" => Some(value.replace(old, new)),
        _ => Some(value.replacen(old, new, 1)),
    };
    replaced.unwrap_or_else(|| value.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(text: &str) -> Result<String, Fault<'_>> {
        let mut variables = Variables::default();
        variables.set("A", b"hello", false).unwrap();
        variables.set("M", "é".as_bytes(), false).unwrap();
        Expander::new(&variables).expand(text, false)
    }

    #[test]
    fn an_unset_variable_needs_a_default_wherever_its_value_is_used() {
        for text in ["${X}", "${X^^}", "${X:1}", "${X/a/b}", "${Y:=${X}}", "${A/l/${X}}"] {
            assert_eq!(expand(text), Err(Fault::Unset("${X")), "{text}");
        }
        assert_eq!(expand("${X:=}${A:=${X}}").unwrap(), "hello");
    }

    #[test]
    fn a_malformed_expression_is_quoted_up_to_the_fault() {
        for (text, quoted) in
            [("${a.b}", "${a."), ("${{ x }}", "${{"), ("${A", "${A"), ("${A/l}", "${A/"), ("${}", "${}")]
        {
            assert_eq!(expand(text), Err(Fault::Malformed(quoted)));
        }
    }

    #[test]
    fn a_range_that_gives_no_text_is_refused() {
        assert_eq!(expand("${A:1:-1}"), Err(Fault::BadRange("${A")));
        assert_eq!(expand("${M:1}"), Err(Fault::BadRange("${M")));
    }

    #[test]
    fn nesting_and_growth_are_bounded() {
        assert_eq!(expand(&"${A:=".repeat(100_000)), Err(Fault::TooDeep));
        assert_eq!(expand(&("${A///".repeat(30) + "x" + &"}".repeat(30))), Err(Fault::TooLarge));
        // Some tens of megabytes, which would take gigabytes to parse and to mask.
        assert_eq!(expand(&("${A///".repeat(9) + "x" + &"}".repeat(9))), Err(Fault::TooLarge));
    }
}
