//! Go's regular expressions.

const ASCII_CLASSES: [(char, &str); 3] = [('d', "0-9"), ('w', "0-9A-Za-z_"), ('s', "\\t\\n\\f\\r ")];

/// Spells a Go pattern for the regex crate. In Go `\w` and its like are ASCII, a class has no nesting or operators,
/// `\Q…\E` quotes, and a brace that starts no repetition stands for itself, as in `{{image}}`.
pub fn translate(pattern: &str) -> String {
    let (mut out, mut rest) = (String::with_capacity(pattern.len()), pattern.chars());
    // Where the open class has its first member.
    let mut class = None;
    while let Some(c) = rest.next() {
        let after = rest.as_str();
        let repeats = || {
            let bounds = after.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
            after.starts_with(|c: char| c.is_ascii_digit()) && bounds.starts_with('}')
        };
        match c {
            '\\' => match rest.next() {
                Some('Q') => {
                    let (quoted, beyond) = rest.as_str().split_once("\\E").unwrap_or((rest.as_str(), ""));
                    out += &regex::escape(quoted);
                    rest = beyond.chars();
                }
                Some(letter)
                    if let Some((_, members)) =
                        ASCII_CLASSES.iter().find(|(name, _)| letter.eq_ignore_ascii_case(name)) =>
                {
                    out.extend([if letter.is_uppercase() { "[^" } else { "[" }, members, "]"]);
                }
                Some('b') if class.is_none() => out += "(?-u:\\b)",
                Some(literal @ ('<' | '>')) => out.push(literal),
                other => out.extend(['\\'].into_iter().chain(other)),
            },
            '[' if class.is_none() => {
                out.push(c);
                out.extend(after.starts_with('^').then(|| rest.next()).flatten());
                class = Some(out.len());
            }
            '[' if let Some(end) =
                after.strip_prefix(':').and_then(|name| name.get(..name.len().min(10))?.find(":]")) =>
            {
                out.extend(["[", &after[..end + 3]]);
                rest = after[end + 3..].chars();
            }
            ']' if class.is_some_and(|first| first < out.len()) => {
                out.push(c);
                class = None;
            }
            '[' | ']' | '&' | '~' if class.is_some() => out.extend(['\\', c]),
            '-' if class.is_some() && out.ends_with(']') && !out.ends_with("\\]") => out.extend(['\\', c]),
            '{' if !repeats() && !["\\p", "\\P", "\\x"].iter().any(|class| out.ends_with(class)) => {
                out.extend(['\\', c])
            }
            _ => out.push(c),
        }
    }
    out
}
