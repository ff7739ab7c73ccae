//! What to do about a syntax error: mend the text where go-yaml would have read it, or else explain it.

use super::Error;
use super::events::Fault;

/// Rewrites the three things that go-yaml accepts and libyaml does not.
pub fn repair(text: &mut Vec<u8>, fault: &Fault) -> Option<()> {
    let rest = text.get(fault.offset..)?;
    let start = fault.context.as_ref()?.2;
    if fault.problem.contains("unknown escape") && rest.starts_with(b"\\'") {
        text.remove(fault.offset);
    } else if fault.problem.contains("unexpected ':'") && matches!(rest, [b':', b',' | b']' | b'}', ..]) {
        let plain = std::str::from_utf8(text.get(start..=fault.offset)?).ok()?;
        let quoted = format!("'{}'", plain.replace('\'', "''"));
        text.splice(start..=fault.offset, quoted.into_bytes());
    } else if fault.problem.contains("cannot start any token") && rest.starts_with(b"\t") {
        let blanks = rest.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
        rest.get(blanks).filter(|byte| matches!(byte, b'#' | b'\r' | b'\n'))?;
        text.get_mut(fault.offset..fault.offset + blanks)?.fill(b' ');
    } else {
        return None;
    }
    Some(())
}

pub fn explain(text: &[u8], fault: &Fault, first_line: u32) -> Error {
    let line = |line: usize| first_line.saturating_add(line as u32);
    let mut message = format!("invalid YAML: {}", fault.problem);
    if let Some((context, start, _)) = fault.context.as_ref().filter(|context| context.1 != fault.line) {
        message += &format!(" {context} that starts on line {}", line(*start));
    }
    if text.get(fault.offset) == Some(&b'\t') {
        message += "; indent with spaces, not tabs";
    } else if fault.problem.contains("UTF-8") {
        message += "; save the file as UTF-8";
    } else if fault.problem.contains("mapping values are not allowed") {
        message += "; check the indentation, and quote a value that holds \": \"";
    } else if fault.problem.contains("expected key") || fault.problem.contains("expected '-'") {
        message += "; check the indentation";
    }
    Error::new(line(fault.line), message)
}
