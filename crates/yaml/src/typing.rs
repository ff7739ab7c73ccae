//! What the text of an unquoted scalar means.

use super::Tag;

#[derive(Clone, Debug, PartialEq)]
pub enum Resolved {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    /// In the RFC 3339 form that Go prints.
    Timestamp(String),
    Str,
}

impl Resolved {
    pub fn tag(&self) -> Tag {
        match self {
            Self::Null => Tag::Null,
            Self::Bool(_) => Tag::Bool,
            Self::Int(_) => Tag::Int,
            Self::Float(_) => Tag::Float,
            Self::Timestamp(_) => Tag::Timestamp,
            Self::Str => Tag::Str,
        }
    }
}

/// The rules of go-yaml v3, by which manifests are read.
pub fn resolve(text: &str) -> Resolved {
    match text.as_bytes().first() {
        None => Resolved::Null,
        Some(b'0'..=b'9' | b'+' | b'-' | b'.') => numeric(text).unwrap_or(Resolved::Str),
        _ if text.len() > 5 => Resolved::Str,
        _ => match text {
            "true" | "True" | "TRUE" => Resolved::Bool(true),
            "false" | "False" | "FALSE" => Resolved::Bool(false),
            "~" | "null" | "Null" | "NULL" => Resolved::Null,
            _ => Resolved::Str,
        },
    }
}

/// The further booleans of YAML 1.1, which go-yaml v2 follows.
pub fn old_bool(text: &str) -> Option<bool> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

/// Whether go-yaml v2 takes the unquoted text for a number, a boolean or null. It leaves a date a string.
pub fn is_old_non_string(text: &str) -> bool {
    !text.is_empty() && (!matches!(resolve(text).tag(), Tag::Str | Tag::Timestamp) || old_bool(text).is_some())
}

/// Whether some YAML reader would take the unquoted text for anything but a string.
pub fn is_ambiguous(text: &str) -> bool {
    resolve(text) != Resolved::Str || old_bool(text).is_some() || is_base_60(text)
}

fn is_base_60(text: &str) -> bool {
    let text = unsigned(text);
    if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return false;
    }
    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let Some((first, rest)) = whole.split_once(':') else { return false };
    let sixtieth = |part: &str| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
    digits(first) && digits(fraction) && rest.split(':').all(sixtieth)
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn numeric(text: &str) -> Option<Resolved> {
    match unsigned(text) {
        ".inf" | ".Inf" | ".INF" => return Some(Resolved::Float(f64::INFINITY)),
        ".nan" | ".NaN" | ".NAN" if text.starts_with('.') => return Some(Resolved::Float(f64::NAN)),
        _ if text.starts_with('.') => return float(text),
        _ => {}
    }
    if let Some(timestamp) = timestamp(text) {
        return Some(Resolved::Timestamp(timestamp));
    }
    if text.contains('_') {
        let text = text.replace('_', "");
        return integer(&text).or_else(|| float(&text));
    }
    integer(text).or_else(|| float(text))
}

fn integer(text: &str) -> Option<Resolved> {
    let magnitude = unsigned(text);
    let (radix, digits) = match magnitude.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, magnitude.get(2..)?),
        [b'0', b'o' | b'O', ..] => (8, magnitude.get(2..)?),
        [b'0', b'b' | b'B', ..] => (2, magnitude.get(2..)?),
        [b'0', ..] => (8, magnitude),
        _ => (10, magnitude),
    };
    let value = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    let value = if text.starts_with('-') { -value } else { value };
    // Only a number without a sign may exceed an i64.
    (magnitude.len() == text.len() || i64::try_from(value).is_ok()).then_some(Resolved::Int(value))
}

fn float(text: &str) -> Option<Resolved> {
    text.parse().ok().filter(|value: &f64| value.is_finite()).map(Resolved::Float)
}

struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn digits(&mut self, most: usize) -> &'a str {
        let count = self.0.bytes().take(most).take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.0.split_at(count);
        self.0 = rest;
        digits
    }

    /// One or two digits.
    fn number(&mut self, below: i8) -> Option<i8> {
        self.digits(2).parse().ok().filter(|number| *number < below)
    }

    fn skip(&mut self, one_of: &[char]) -> Option<&mut Self> {
        self.0 = self.0.strip_prefix(one_of)?;
        Some(self)
    }
}

fn timestamp(text: &str) -> Option<String> {
    if text.as_bytes().get(4) != Some(&b'-') {
        return None;
    }
    let mut cursor = Cursor(text);
    let year = Some(cursor.digits(4)).filter(|year| year.len() == 4)?.parse().ok()?;
    let (month, day) = (cursor.skip(&['-'])?.number(13)?, cursor.skip(&['-'])?.number(32)?);
    let date = jiff::civil::Date::new(year, month, day).ok()?;
    if cursor.0.is_empty() {
        return Some(format!("{date}T00:00:00Z"));
    }
    let zoned = cursor.skip(&['T', 't']).is_some();
    if !zoned {
        cursor.0 = cursor.skip(&[' '])?.0.trim_start_matches(' ');
    }
    let (hour, minute) = (cursor.number(24)?, cursor.skip(&[':'])?.number(60)?);
    let second = cursor.skip(&[':'])?.number(60)?;
    let mut fraction = "";
    if cursor.skip(&['.', ',']).is_some() {
        let digits = Some(cursor.digits(usize::MAX)).filter(|digits| !digits.is_empty())?;
        fraction = digits.get(..9).unwrap_or(digits).trim_end_matches('0');
    }
    let zone = match (zoned, cursor.0.as_bytes()) {
        (false, b"") | (true, b"Z" | b"+00:00" | b"-00:00") => "Z",
        (true, [b'+' | b'-', tens @ b'0'..=b'2', ones @ b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9'])
            if [*tens, *ones] < *b"24" =>
        {
            cursor.0
        }
        _ => return None,
    };
    let point = if fraction.is_empty() { "" } else { "." };
    Some(format!("{date}T{hour:02}:{minute:02}:{second:02}{point}{fraction}{zone}"))
}
