//! Regular expressions, in Go's syntax.

use std::rc::Rc;

use foldhash::HashMap;
use regex_automata::meta::Regex;
use regex_automata::util::captures::Captures;

use super::strings::to_string;
use super::{Args, Function, ok, pure, stateful};
use crate::Param::{Int, String};
use crate::value::memory::Held;
use crate::{Error, ErrorKind, List, Result, Run, Str, Type, Value, limits};

pub const TABLE: &[Function] = &[
    stateful("mustRegexMatch", &[String, String], is_match),
    stateful("regexMatch", &[String, String], |run, a| match is_match(run, a) {
        Err(error) if error.kind() != ErrorKind::Limit => ok(false),
        result => result,
    }),
    stateful("regexFind", &[String, String], |run, a| {
        ok(run.regexes.get(a)?.regex.find(a.text(1)).map_or(&[][..], |found| &a.text(1)[found.range()]))
    })
    .also(&["mustRegexFind"]),
    stateful("regexFindAll", &[String, String, Int], find_all).also(&["mustRegexFindAll"]),
    stateful("regexSplit", &[String, String, Int], split).also(&["mustRegexSplit"]),
    stateful("regexReplaceAll", &[String, String, String], |run, a| replace(run, a, true))
        .also(&["mustRegexReplaceAll"]),
    stateful("regexReplaceAllLiteral", &[String, String, String], |run, a| replace(run, a, false))
        .also(&["mustRegexReplaceAllLiteral"]),
    pure("regexQuoteMeta", &[String], |a| {
        limits::spend(a.text(0).len() / 8)?;
        let escaped = |&byte: &u8| br"\.+*?()|[]{}^$".contains(&byte).then_some(b'\\').into_iter().chain([byte]);
        ok(a.text(0).iter().flat_map(escaped).collect::<Vec<u8>>())
    }),
];

const MAX_KEPT: usize = 64;
const MAX_PROGRAM_BYTES: usize = 4 << 20;
/// What a search may cache for one expression.
const CACHE_BYTES: usize = 128 << 10;

/// The expressions that a run has compiled.
#[derive(Default)]
pub struct Regexes(HashMap<Str, Rc<Compiled>>);

struct Compiled {
    regex: Regex,
    held: Held,
}

impl Regexes {
    /// The first argument, compiled, after counting the work of searching the second.
    fn get(&mut self, args: Args) -> Result<Rc<Compiled>> {
        let pattern = to_string(&args[0])?;
        let compiled = match self.0.get(&pattern) {
            Some(compiled) => compiled.clone(),
            None => {
                if self.0.len() == MAX_KEPT {
                    self.0.clear();
                }
                let compiled = Rc::new(compile(&pattern)?);
                self.0.insert(pattern, compiled.clone());
                compiled
            }
        };
        // At worst, each byte of the text meets each state of the program.
        let states = 8 + (compiled.held.bytes() - CACHE_BYTES) / 4096;
        limits::spend(4 + args.text(1).len() * states / 64)?;
        Ok(compiled)
    }
}

fn compile(pattern: &[u8]) -> Result<Compiled> {
    limits::spend(500 + 100 * pattern.len())?;
    let invalid = || Error::new("the regular expression is not valid");
    let translated = dialect::regexp::translate(std::str::from_utf8(pattern).map_err(|_| invalid())?);
    let translated = with_distinct_names(&translated);
    // The engines that are left out take longer to build than a template's short searches take.
    let config = Regex::config()
        .nfa_size_limit(Some(MAX_PROGRAM_BYTES))
        .hybrid_cache_capacity(CACHE_BYTES / 2)
        .dfa(false)
        .onepass(false)
        .auto_prefilter(false);
    let syntax = regex_automata::util::syntax::Config::new().octal(true);
    let regex = Regex::builder().configure(config).syntax(syntax).build(&translated).map_err(|error| {
        error.size_limit().map_or_else(invalid, |_| limits::exceeded("the regular expression is too large"))
    })?;
    limits::spend(regex.memory_usage() / 8)?;
    Ok(Compiled { held: Held::new(regex.memory_usage() + CACHE_BYTES), regex })
}

/// In Go, groups may share a name. Here a repeat of `name` becomes `name.2` or the like.
fn with_distinct_names(pattern: &str) -> std::string::String {
    const OPENING: &str = "(?P<";
    let mut seen = foldhash::HashSet::default();
    let rename = |(position, part): (usize, &'_ str)| match part.split_once('>') {
        Some((name, rest)) if position > 0 && !seen.insert(name.to_owned()) => format!("{name}.{position}>{rest}"),
        _ => part.to_owned(),
    };
    pattern.split(OPENING).enumerate().map(rename).collect::<Vec<_>>().join(OPENING)
}

/// The first group of that name that took part in the match.
fn named_group(groups: &Captures, name: &str) -> Option<regex_automata::Span> {
    let names = groups.group_info().pattern_names(groups.pattern()?);
    let fits = |given: Option<&str>| given.and_then(|given| given.split('.').next()) == Some(name);
    names.enumerate().filter(|(_, given)| fits(*given)).find_map(|(number, _)| groups.get_group(number))
}

fn is_match(run: &mut Run, args: Args) -> Result<Value> {
    ok(run.regexes.get(args)?.regex.is_match(args.text(1)))
}

/// The first `most` matches in the second argument; all if that is negative.
fn matches(run: &mut Run, args: Args, most: i64) -> Result<Vec<std::ops::Range<usize>>> {
    let mut found = Vec::new();
    for next in run.regexes.get(args)?.regex.find_iter(args.text(1)).take(most as usize) {
        limits::spend(3)?;
        limits::reserve_items(2 * found.len())?;
        found.push(next.range());
    }
    Ok(found)
}

fn find_all(run: &mut Run, args: Args) -> Result<Value> {
    let found = matches(run, args, args.int(2))?;
    if found.is_empty() {
        return ok(List::nil(Type::STRINGS));
    }
    ok(List::strings(found.into_iter().map(|range| &args.text(1)[range])))
}

/// An empty match at either end splits nothing off.
fn split(run: &mut Run, args: Args) -> Result<Value> {
    let (text, most) = (args.text(1), args.int(2));
    let found = matches(run, args, most)?;
    if most == 0 {
        return ok(List::nil(Type::STRINGS));
    }
    let mut parts = Vec::new();
    let mut last = 0..0;
    for separator in found {
        if parts.len() as i64 + 1 == most {
            break;
        }
        parts.extend((separator.end > 0).then(|| &text[last.end..separator.start]));
        last = separator;
    }
    if last.start < text.len() || text.is_empty() && !args.text(0).is_empty() {
        parts.push(&text[last.end..]);
    }
    ok(List::strings(parts))
}

fn replace(run: &mut Run, args: Args, expands: bool) -> Result<Value> {
    let (text, replacement) = (args.text(1), args.text(2));
    let mut out = Vec::new();
    let mut done = 0;
    for groups in run.regexes.get(args)?.regex.captures_iter(text) {
        let Some(found) = groups.get_match() else { continue };
        limits::spend(6 + replacement.len() / 8)?;
        out.extend_from_slice(&text[done..found.start()]);
        if expands { expand(&mut out, replacement, &groups, text) } else { limits::append(&mut out, replacement) }?;
        done = found.end();
    }
    out.extend_from_slice(&text[done..]);
    ok(out)
}

/// `$1`, `$name` and `${name}` stand for a group, and `$$` for `$`.
fn expand(out: &mut Vec<u8>, mut replacement: &[u8], groups: &Captures, text: &[u8]) -> Result<()> {
    while let Some(dollar) = memchr::memchr(b'$', replacement) {
        out.extend_from_slice(&replacement[..dollar]);
        replacement = &replacement[dollar + 1..];
        let Some((name, rest)) = group_name(replacement) else {
            out.push(b'$');
            replacement = replacement.strip_prefix(b"$").unwrap_or(replacement);
            continue;
        };
        limits::spend(groups.group_len() / 8)?;
        let number = name.parse().ok().filter(|_| name == "0" || !name.starts_with('0'));
        let group = number.map_or_else(|| named_group(groups, name), |number| groups.get_group(number));
        limits::append(out, group.map_or(&[], |span| &text[span.range()]))?;
        replacement = rest;
    }
    limits::append(out, replacement)
}

fn group_name(text: &[u8]) -> Option<(&str, &[u8])> {
    let braced = text.strip_prefix(b"{");
    let text = braced.unwrap_or(text);
    let length = crate::text::chars(text).take_while(|c| crate::text::is_word(*c)).map(char::len_utf8).sum();
    let (name, rest) = text.split_at(length);
    let rest = if braced.is_some() { rest.strip_prefix(b"}")? } else { rest };
    Some((std::str::from_utf8(name).ok().filter(|name| !name.is_empty())?, rest))
}
