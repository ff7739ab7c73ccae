//! Go's layouts, which show how to write the moment `Mon Jan 2 15:04:05 MST 2006`.

use super::Time;

pub const MONTHS: &str = "January February March April May June July August September October November December";
pub const WEEKDAYS: &str = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday";

#[derive(Clone, Copy)]
pub enum Piece {
    Literal(u8),
    Number(Field, Padding),
    MonthName {
        short: bool,
    },
    WeekdayName {
        short: bool,
    },
    /// The words for the two halves of the day.
    Half([&'static str; 2]),
    ZoneName,
    /// `parts` of hours, minutes and seconds. With `zulu`, UTC is `Z`.
    Offset {
        zulu: bool,
        colons: bool,
        parts: usize,
    },
    Fraction {
        separator: u8,
        digits: usize,
        trimmed: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Year,
    ShortYear,
    Month,
    Day,
    YearDay,
    Hour,
    Hour12,
    Minute,
    Second,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Padding {
    None,
    Zeros,
    Spaces,
}

impl Field {
    pub fn width(self) -> usize {
        match self {
            Self::Year => 4,
            Self::YearDay => 3,
            _ => 2,
        }
    }
}

/// Where one begins like another, the longer comes first.
const WORDS: [(&str, Piece); 23] = [
    ("January", Piece::MonthName { short: false }),
    ("Jan", Piece::MonthName { short: true }),
    ("Monday", Piece::WeekdayName { short: false }),
    ("Mon", Piece::WeekdayName { short: true }),
    ("MST", Piece::ZoneName),
    ("PM", Piece::Half(["AM", "PM"])),
    ("pm", Piece::Half(["am", "pm"])),
    ("2006", Piece::Number(Field::Year, Padding::Zeros)),
    ("002", Piece::Number(Field::YearDay, Padding::Zeros)),
    ("__2", Piece::Number(Field::YearDay, Padding::Spaces)),
    ("01", Piece::Number(Field::Month, Padding::Zeros)),
    ("02", Piece::Number(Field::Day, Padding::Zeros)),
    ("03", Piece::Number(Field::Hour12, Padding::Zeros)),
    ("04", Piece::Number(Field::Minute, Padding::Zeros)),
    ("05", Piece::Number(Field::Second, Padding::Zeros)),
    ("06", Piece::Number(Field::ShortYear, Padding::Zeros)),
    ("15", Piece::Number(Field::Hour, Padding::Zeros)),
    ("_2", Piece::Number(Field::Day, Padding::Spaces)),
    ("1", Piece::Number(Field::Month, Padding::None)),
    ("2", Piece::Number(Field::Day, Padding::None)),
    ("3", Piece::Number(Field::Hour12, Padding::None)),
    ("4", Piece::Number(Field::Minute, Padding::None)),
    ("5", Piece::Number(Field::Second, Padding::None)),
];

pub fn pieces(mut layout: &[u8]) -> impl Iterator<Item = Piece> {
    std::iter::from_fn(move || {
        let (piece, length) = first_piece(layout).unwrap_or((Piece::Literal(*layout.first()?), 1));
        layout = &layout[length..];
        Some(piece)
    })
}

fn first_piece(layout: &[u8]) -> Option<(Piece, usize)> {
    match *layout {
        [b'_', b'2', b'0', b'0', b'6', ..] => None,
        [sign @ (b'-' | b'Z'), ref rest @ ..] => {
            let shape = ["070000", "07:00:00", "0700", "07:00", "07"]
                .into_iter()
                .find(|shape| rest.starts_with(shape.as_bytes()))?;
            let parts = shape.replace(':', "").len() / 2;
            Some((Piece::Offset { zulu: sign == b'Z', colons: shape.contains(':'), parts }, 1 + shape.len()))
        }
        [separator @ (b'.' | b','), digit @ (b'0' | b'9'), ..] => {
            let digits = layout[1..].iter().take_while(|byte| **byte == digit).count();
            let piece = Piece::Fraction { separator, digits, trimmed: digit == b'9' };
            (!layout.get(1 + digits).is_some_and(u8::is_ascii_digit)).then_some((piece, 1 + digits))
        }
        _ => {
            let (word, piece) = WORDS.into_iter().find(|(word, _)| layout.starts_with(word.as_bytes()))?;
            let inside_word = matches!(word, "Jan" | "Mon") && layout.get(3).is_some_and(u8::is_ascii_lowercase);
            (!inside_word).then_some((piece, word.len()))
        }
    }
}

pub fn names(all: &'static str, short: bool) -> impl Iterator<Item = &'static str> {
    all.split(' ').map(move |name| if short { &name[..3] } else { name })
}

pub fn format(time: &Time, layout: &[u8]) -> Vec<u8> {
    let civil = time.civil();
    let name = |all, short, position: i8| names(all, short).nth(position as usize).unwrap_or_default().to_owned();
    let mut out = Vec::new();
    for piece in pieces(layout) {
        let text = match piece {
            Piece::Literal(byte) => {
                out.push(byte);
                continue;
            }
            Piece::Number(field, padding) => number(civil, field, padding),
            Piece::MonthName { short } => name(MONTHS, short, civil.month() - 1),
            Piece::WeekdayName { short } => name(WEEKDAYS, short, civil.weekday().to_sunday_zero_offset()),
            Piece::Half(words) => words[usize::from(civil.hour() >= 12)].to_owned(),
            Piece::ZoneName if time.zone.is_empty() => offset(time, false, 2),
            Piece::ZoneName => time.zone.clone(),
            Piece::Offset { zulu: true, .. } if time.offset.is_zero() => "Z".to_owned(),
            Piece::Offset { colons, parts, .. } => offset(time, colons, parts),
            Piece::Fraction { separator, digits, trimmed } => {
                let all = format!("{}{:09}", char::from(separator), civil.subsec_nanosecond());
                let shown = &all[..=digits.min(9)];
                if trimmed { shown.trim_end_matches(['0', '.', ',']) } else { shown }.to_owned()
            }
        };
        out.extend(text.bytes());
    }
    out
}

fn number(civil: jiff::civil::DateTime, field: Field, padding: Padding) -> String {
    let value: i16 = match field {
        Field::Year => civil.year(),
        Field::ShortYear => civil.year().max(0) % 100,
        Field::Month => civil.month().into(),
        Field::Day => civil.day().into(),
        Field::YearDay => civil.day_of_year(),
        Field::Hour => civil.hour().into(),
        Field::Hour12 => ((civil.hour() + 11) % 12 + 1).into(),
        Field::Minute => civil.minute().into(),
        Field::Second => civil.second().into(),
    };
    let width = field.width() + usize::from(value < 0);
    match padding {
        Padding::None => value.to_string(),
        Padding::Zeros => format!("{value:0width$}"),
        Padding::Spaces => format!("{value:width$}"),
    }
}

fn offset(time: &Time, colons: bool, parts: usize) -> String {
    let seconds = time.offset.seconds().abs();
    let numbers = [seconds / 3600, seconds / 60 % 60, seconds % 60].map(|number| format!("{number:02}"));
    format!(
        "{}{}",
        if time.offset.is_negative() { '-' } else { '+' },
        numbers[..parts].join(if colons { ":" } else { "" })
    )
}
