//! Dates and durations.

use super::numbers::atoi;
use super::random::now;
use super::{Args, Function, ok, pure, stateful};
use crate::Param::{self, Any, String};
use crate::time::{self, Duration, SECOND, Time};
use crate::{Error, Result, Run, Value, limits};

const TIME: Param = Param::Object(Time::TYPE_NAME);
const HTML_DATE: &[u8] = b"2006-01-02";

pub const TABLE: &[Function] = &[
    stateful("date", &[String, Any], |run, a| ok(moment(run, a, 1)?.in_zone("").format(a.text(0))?)),
    stateful("dateInZone", &[String, Any, String], |run, a| ok(zoned(run, a, 1)?.format(a.text(0))?))
        .also(&["date_in_zone"]),
    stateful("htmlDate", &[Any], |run, a| ok(moment(run, a, 0)?.in_zone("").format(HTML_DATE)?)),
    stateful("htmlDateInZone", &[Any, String], |run, a| ok(zoned(run, a, 0)?.format(HTML_DATE)?)),
    pure("dateModify", &[String, TIME], |a| modify(a, Duration::parse(&a.utf8(0)).unwrap_or_default()))
        .also(&["date_modify"]),
    pure("mustDateModify", &[String, TIME], |a| {
        modify(a, Duration::parse(&a.utf8(0)).ok_or_else(|| Error::new("the duration is not one such as 1h30m"))?)
    })
    .also(&["must_date_modify"]),
    pure("toDate", &[String, String], |a| ok(Value::object(parse(a)?.unwrap_or_else(Time::zero)))),
    pure("mustToDate", &[String, String], |a| {
        parse(a)?.map(Value::object).ok_or_else(|| Error::new("the date does not fit the layout"))
    }),
    pure("unixEpoch", &[TIME], |a| ok(given(a, 0)?.unix().to_string())),
    stateful("ago", &[Any], |run, a| {
        let then = moment(run, a, 0)?;
        ok(now(run, a)?.since(&then).to_nearest_second().to_string())
    }),
    pure("duration", &[Any], |a| {
        let seconds = match &a[0] {
            Value::String(text) => atoi(&text.to_text()),
            Value::Int64(seconds) => *seconds,
            _ => 0,
        };
        ok(Duration(seconds.wrapping_mul(SECOND)).to_string())
    }),
    stateful("durationRound", &[Any], round_duration),
];

fn given(args: Args<'_>, position: usize) -> Result<&Time> {
    args.values[position].as_object().ok_or_else(|| args.expected("a time", &args[position]))
}

/// A time, or seconds since 1970. Any other value stands for the present, even a `float64`.
fn moment(run: &Run, args: Args, position: usize) -> Result<Time> {
    match args[position] {
        Value::Int(seconds) | Value::Int64(seconds) => Time::from_unix(seconds),
        _ => given(args, position).cloned().or_else(|_| now(run, args)),
    }
}

/// The moment, in the zone that the next argument names.
fn zoned(run: &Run, args: Args, position: usize) -> Result<Time> {
    limits::spend(1000)?;
    Ok(moment(run, args, position)?.in_zone(&args.utf8(position + 1)))
}

fn modify(args: Args, change: Duration) -> Result<Value> {
    given(args, 1)?.plus(change).map(Value::object)
}

fn parse(args: Args) -> Result<Option<Time>> {
    limits::spend(args.text(0).len())?;
    Ok(time::parse(args.text(0), &args.utf8(1)))
}

/// The duration in the largest unit that it exceeds.
fn round_duration(run: &mut Run, args: Args) -> Result<Value> {
    const DAY: u64 = 86_400;
    let Duration(nanoseconds) = match &args[0] {
        Value::String(text) => Duration::parse(&text.to_text()).unwrap_or_default(),
        Value::Int64(nanoseconds) => Duration(*nanoseconds),
        other if let Some(then) = other.as_object() => now(run, args)?.since(then),
        _ => Duration(0),
    };
    let length = nanoseconds.unsigned_abs();
    let units = [(365 * DAY, "y"), (30 * DAY, "mo"), (DAY, "d"), (3600, "h"), (60, "m"), (1, "s")];
    let unit =
        units.map(|(seconds, name)| (seconds * SECOND as u64, name)).into_iter().find(|(size, _)| length > *size);
    ok(unit.map_or("0s".to_owned(), |(size, name)| format!("{}{name}", length / size)))
}
