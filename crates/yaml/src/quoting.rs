//! Which ways of writing a string are open to it.

use super::{Style, typing};

#[derive(Clone, Copy, Default)]
pub struct Traits {
    /// Has a line break of any kind.
    pub multiline: bool,
    newline: bool,
    tab: bool,
    /// Has a character, other than a tab, that must be escaped.
    special: bool,
    /// Would read as syntax without quotes.
    indicator: bool,
    leading_space: bool,
    trailing_space: bool,
    space_after_break: bool,
    space_before_break: bool,
}

pub fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

pub fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{A0}'..='\u{FEFE}' | '\u{FF00}'..='\u{FFFD}')
}

/// Bytes that need a closer look; spaces do not, since they matter only beside one of these or at an end.
const NOTABLE: [bool; 256] = {
    let mut table = [true; 256];
    let mut byte = b' ';
    while byte <= b'~' {
        table[byte as usize] = byte == b':' || byte == b'#';
        byte += 1;
    }
    table
};

impl Traits {
    pub fn of(text: &str) -> Self {
        let bytes = text.as_bytes();
        let mut traits = Self {
            indicator: matches!(
                bytes,
                [b'-' | b'?']
                    | [b'-' | b'?', b' ', ..]
                    | [b'-', b'-', b'-', ..]
                    | [b'.', b'.', b'.', ..]
                    | [b'#' | b',' | b'[' | b']' | b'{' | b'}' | b'&' | b'*' | b'!' | b'|' | b'>', ..]
                    | [b'\'' | b'"' | b'%' | b'@' | b'`', ..]
            ),
            leading_space: text.starts_with(' '),
            trailing_space: text.ends_with(' '),
            ..Self::default()
        };
        for (position, &byte) in bytes.iter().enumerate() {
            if NOTABLE[usize::from(byte)]
                && let Some((before, rest)) = text.split_at_checked(position)
            {
                traits.note(before, rest);
            }
        }
        traits
    }

    fn note(&mut self, before: &str, rest: &str) {
        let mut after = rest.chars();
        let Some(c) = after.next() else { return };
        let after = after.as_str();
        match c {
            ':' => self.indicator |= after.is_empty() || after.starts_with(' '),
            '#' => self.indicator |= before.ends_with(' '),
            '\t' => self.tab = true,
            _ => {
                self.special |= !is_printable(c);
                if is_break(c) {
                    self.multiline = true;
                    self.newline |= c == '\n';
                    self.space_before_break |= before.ends_with(' ');
                    self.space_after_break |= after.starts_with(' ');
                }
            }
        }
    }

    pub fn plain(self) -> bool {
        self.single() && !(self.multiline || self.indicator || self.leading_space || self.trailing_space)
    }

    pub fn single(self) -> bool {
        !(self.special || self.tab || self.space_after_break || self.space_before_break)
    }

    /// Unlike v2, go-yaml v3 lets a block scalar hold tabs.
    pub fn block_in_v3(self) -> bool {
        !(self.special || self.trailing_space || self.space_before_break)
    }

    /// The style in which go-yaml v2 writes the string.
    pub fn style(self, text: &str) -> Style {
        match self {
            _ if self.newline && self.block_in_v3() && !self.tab => Style::Literal,
            _ if self.newline || typing::is_ambiguous(text) => Style::Double,
            _ if self.plain() => Style::Plain,
            _ if self.single() => Style::Single,
            _ => Style::Double,
        }
    }
}

/// Appends a character's escape in a double-quoted string.
pub fn escape(c: char, out: &mut String) {
    const SHORT: &str = "\x000\x07a\x08b\tt\nn\x0Bv\x0Cf\rr\x1Be\"\"\\\\\u{85}N\u{A0}_\u{2028}L\u{2029}P";
    out.push('\\');
    let mut pairs = SHORT.chars();
    while let (Some(raw), Some(letter)) = (pairs.next(), pairs.next()) {
        if raw == c {
            return out.push(letter);
        }
    }
    *out += &match u32::from(c) {
        code @ ..=0xFF => format!("x{code:02X}"),
        code @ ..=0xFFFF => format!("u{code:04X}"),
        code => format!("U{code:08X}"),
    };
}

pub fn needs_escape(c: char) -> bool {
    !is_printable(c) || is_break(c) || c == '"' || c == '\\'
}

/// What follows the `|` or `>` of a block scalar.
pub fn block_header(text: &str, indent: char, out: &mut String) {
    if text.starts_with(|c| c == ' ' || is_break(c)) {
        out.push(indent);
    }
    match text.strip_suffix(is_break) {
        None => out.push('-'),
        Some(rest) if rest.is_empty() || rest.ends_with(is_break) => out.push('+'),
        Some(_) => {}
    }
}

/// Whether a line of a `>` scalar keeps the breaks around it.
pub fn is_indented(line: &str) -> bool {
    line.starts_with([' ', '\t'])
}

/// Whether go-yaml v3 writes one more break after this line of a `>` scalar. It means to ask that of the next line,
/// and looks at the start of the whole text.
pub fn doubles_break(text: &str, line: &str) -> bool {
    !line.is_empty() && !is_indented(line) && !is_indented(text)
}

pub fn pad(out: &mut String, mut width: usize) {
    const SPACES: &str = "                                                                ";
    while width > 0 {
        let step = width.min(SPACES.len());
        out.push_str(&SPACES[..step]);
        width -= step;
    }
}
