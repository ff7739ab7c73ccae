//! The lines of an env file, as kustomize reads them.

/// The key and the value, unless the line is blank or a comment.
pub fn entry(line: &str) -> Option<(&str, &str)> {
    let line = without_ending(line).trim_start();
    let (key, value) = line.split_once('=').unwrap_or((line, ""));
    (!key.is_empty() && !key.starts_with('#')).then_some((key, value))
}

/// What kustomize makes of a line that a shell, or Docker Compose, would read otherwise. It never quotes the line.
pub fn surprise(line: &str) -> Option<&'static str> {
    if without_ending(line).contains('\r') {
        return Some("a lone carriage return does not end a line; save the file with LF or CRLF line endings");
    }
    let (_, value) = entry(line)?;
    let trimmed = value.trim();
    let is_quoted = |quote| trimmed.strip_prefix(quote).is_some_and(|rest: &str| rest.ends_with(quote));
    if is_quoted('"') || is_quoted('\'') {
        Some("the quotes around this value are part of it; remove them unless that is meant")
    } else if value.contains(" #") || value.contains("\t#") {
        Some("the `#` and what follows it are part of this value; put a comment on a line of its own")
    } else if value.ends_with([' ', '\t']) {
        Some("the spaces at the end of this line are part of the value; remove them unless that is meant")
    } else {
        None
    }
}

fn without_ending(line: &str) -> &str {
    line.strip_suffix('\r').unwrap_or(line)
}
