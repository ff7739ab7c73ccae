//! Reading a time by a layout.

use jiff::civil::Date;
use jiff::tz::Offset;

use super::Time;
use super::layout::{self, Field, MONTHS, Padding, Piece, WEEKDAYS};

pub fn parse(layout: &[u8], text: &str) -> Option<Time> {
    let mut reader = Reader { rest: text.as_bytes(), ..Reader::default() };
    let mut pieces = layout::pieces(layout).peekable();
    while let Some(piece) = pieces.next() {
        match (piece, pieces.peek()) {
            (Piece::Literal(b' '), Some(Piece::Literal(b' '))) => {}
            // Seconds may have a fraction that the layout does not show.
            (Piece::Number(Field::Second, _), next) if !matches!(next, Some(Piece::Fraction { .. })) => {
                reader.piece(piece)?;
                reader.fraction();
            }
            _ => reader.piece(piece)?,
        }
    }
    reader.finish()
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a [u8],
    year: i16,
    month: Option<i8>,
    day: Option<i8>,
    year_day: Option<i16>,
    hour: i8,
    minute: i8,
    second: i8,
    nanosecond: i32,
    afternoon: Option<bool>,
    offset: Option<i32>,
    zone: String,
}

impl Reader<'_> {
    fn skip(&mut self, text: &[u8]) -> Option<()> {
        self.rest = self.rest.strip_prefix(text)?;
        Some(())
    }

    fn digits(&mut self, least: usize, most: usize) -> Option<i32> {
        let count = self.rest.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        std::str::from_utf8(self.rest.split_off(..count)?).ok().filter(|_| count >= least)?.parse().ok()
    }

    fn name(&mut self, all: &'static str, short: bool) -> Option<i8> {
        let starts =
            |name: &str| self.rest.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name.as_bytes()));
        let (position, name) = (0..).zip(layout::names(all, short)).find(|(_, name)| starts(name))?;
        self.rest = &self.rest[name.len()..];
        Some(position)
    }

    fn piece(&mut self, piece: Piece) -> Option<()> {
        match piece {
            Piece::Literal(b' ') if matches!(self.rest, [] | [b' ', ..]) => while self.skip(b" ").is_some() {},
            Piece::Literal(byte) => self.skip(&[byte])?,
            Piece::Number(field, padding) => self.number(field, padding)?,
            Piece::MonthName { short } => self.month = Some(self.name(MONTHS, short)? + 1),
            Piece::WeekdayName { short } => _ = self.name(WEEKDAYS, short)?,
            Piece::Half(words) => {
                self.afternoon = Some(words.iter().position(|word| self.skip(word.as_bytes()).is_some())? == 1);
            }
            Piece::ZoneName if self.skip(b"UTC").is_some() => self.zone = "UTC".to_owned(),
            Piece::ZoneName => {
                let length = Some(self.rest.iter().take_while(|byte| byte.is_ascii_uppercase()).count());
                let name = self.rest.split_off(..length.filter(|length| (3..=5).contains(length))?)?;
                (name.len() == 3 || name.ends_with(b"T")).then_some(())?;
                self.zone = String::from_utf8_lossy(name).into_owned();
            }
            Piece::Offset { zulu: true, .. } if self.skip(b"Z").is_some() => self.offset = Some(0),
            Piece::Offset { colons, parts, .. } => self.offset = Some(self.read_offset(colons, parts)?),
            Piece::Fraction { digits, trimmed, .. } => (self.fraction() == digits || trimmed).then_some(())?,
        }
        Some(())
    }

    fn number(&mut self, field: Field, padding: Padding) -> Option<()> {
        for _ in (1..field.width()).filter(|_| padding == Padding::Spaces) {
            self.skip(b" ");
        }
        let least = if padding == Padding::Zeros && field != Field::Hour { field.width() } else { 1 };
        let number = self.digits(least, field.width())? as i16;
        match field {
            Field::Year => self.year = number,
            Field::ShortYear => self.year = number + if number >= 69 { 1900 } else { 2000 },
            Field::Month => self.month = Some(number as i8),
            Field::Day => self.day = Some(number as i8),
            Field::YearDay => self.year_day = Some(number),
            Field::Hour12 if number > 12 => return None,
            Field::Hour | Field::Hour12 => self.hour = number as i8,
            Field::Minute => self.minute = number as i8,
            Field::Second => self.second = number as i8,
        }
        Some(())
    }

    /// Reads a fraction of a second, if there is one, and gives its number of digits.
    fn fraction(&mut self) -> usize {
        let [b'.' | b',', after @ ..] = self.rest else { return 0 };
        let count = after.iter().take_while(|byte| byte.is_ascii_digit()).count();
        if count > 0 {
            let digits = after[..count].iter().chain(b"000000000").take(9);
            self.nanosecond = digits.fold(0, |number, digit| number * 10 + i32::from(digit - b'0'));
            self.rest = &after[count..];
        }
        count
    }

    fn read_offset(&mut self, colons: bool, parts: usize) -> Option<i32> {
        let sign = self.skip(b"+").map(|()| 1).or_else(|| self.skip(b"-").map(|()| -1))?;
        let mut seconds = 0;
        for (size, most) in [(3600, 24), (60, 60), (1, 60)].into_iter().take(parts) {
            self.skip(if colons && size < 3600 { b":" } else { b"" })?;
            seconds += size * self.digits(2, 2).filter(|number| *number <= most)?;
        }
        Some(sign * seconds)
    }

    fn finish(self) -> Option<Time> {
        let mut date = Date::new(self.year, self.month.unwrap_or(1), self.day.unwrap_or(1)).ok()?;
        if let Some(day) = self.year_day {
            date = date.with().day_of_year(day).build().ok()?;
        }
        let agrees =
            self.month.is_none_or(|month| month == date.month()) && self.day.is_none_or(|day| day == date.day());
        let hour = match self.afternoon {
            Some(true) if self.hour < 12 => self.hour + 12,
            Some(false) if self.hour == 12 => 0,
            _ => self.hour,
        };
        let clock = jiff::civil::Time::new(hour, self.minute, self.second, self.nanosecond).ok()?;
        let offset = Offset::from_seconds(self.offset.filter(|_| self.zone != "UTC").unwrap_or(0)).ok()?;
        let zone = if offset.is_zero() && self.zone.is_empty() { "UTC".to_owned() } else { self.zone };
        let instant = offset.to_timestamp(date.to_datetime(clock)).ok()?;
        (agrees && self.rest.is_empty()).then_some(Time { instant, offset, zone })
    }
}
