//! Functions that make something up. Each call goes through [`make_up`], and so through the host.

use base64::Engine;
use jiff::Timestamp;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::crypto::certificates::Certificate;
use super::encoding::BASE64;
use super::{Args, Function, stateful};
use crate::Param::{Int, String as Text};
use crate::time::Time;
use crate::{Error, Made, Request, Result, Run, Value, limits, text};

pub const TABLE: &[Function] = &[
    stateful("randAlphaNum", &[Int], |run, a| characters(run, a, u8::is_ascii_alphanumeric)),
    stateful("randAlpha", &[Int], |run, a| characters(run, a, u8::is_ascii_alphabetic)),
    stateful("randNumeric", &[Int], |run, a| characters(run, a, u8::is_ascii_digit)),
    stateful("randAscii", &[Int], |run, a| characters(run, a, |_| true)),
    stateful("randBytes", &[Int], |run, a| {
        let count = a.count(0)?;
        limits::spend(count)?;
        make_up_text(run, a, |random| Ok(BASE64.encode(random.random_iter().take(count).collect::<Vec<u8>>())))
    }),
    stateful("randInt", &[Int, Int], |run, a| {
        let range = a.int(0)..a.int(1);
        if range.is_empty() {
            return Err(Error::new("the maximum must be above the minimum"));
        }
        make_up(run, a, |random, _| Ok(Made::Int(random.random_range(range.clone()))))
    }),
    stateful("uuidv4", &[], |run, a| {
        make_up_text(run, a, |random| Ok(uuid::Builder::from_random_bytes(random.random()).into_uuid().to_string()))
    }),
    stateful("shuffle", &[Text], |run, a| {
        limits::spend(a.text(0).len())?;
        make_up_text(run, a, |random| {
            let mut characters: Vec<char> = text::chars(a.text(0)).collect();
            characters.shuffle(random);
            Ok(characters.into_iter().collect())
        })
    }),
    stateful("now", &[], |run, a| now(run, a).map(Value::object)),
];

/// Asks the host for the call's result, which it may remember or have `generate` make.
pub fn make_up(run: &Run, args: Args, generate: impl Fn(&mut StdRng, Timestamp) -> Result<Made>) -> Result<Value> {
    limits::spend(20 + args.span.start as usize / 1024)?;
    let request = Request {
        function: args.function,
        args: args.values,
        file: &args.source.name,
        line: args.source.line(args.span),
        generator: &|seed, now| generate(&mut StdRng::from_seed(seed), now),
    };
    Ok(match run.host.make_up(&request)? {
        Made::Text(text) => text.into(),
        Made::Int(whole) => Value::Int(whole),
        Made::Time(instant) => Value::object(Time::utc(instant)),
        Made::Certificate { cert, key, .. } => Value::object(Certificate { cert: cert.into(), key: key.into() }),
    })
}

pub fn make_up_text(run: &Run, args: Args, generate: impl Fn(&mut StdRng) -> Result<String>) -> Result<Value> {
    make_up(run, args, |random, _| generate(random).map(Made::Text))
}

/// The host sees a call of `now`, whichever function needs the time.
pub fn now(run: &Run, args: Args) -> Result<Time> {
    let made = make_up(run, Args { function: "now", values: &[], ..args }, |_, now| Ok(Made::Time(now)))?;
    made.as_object().cloned().ok_or_else(|| Error::new("what was remembered for `now` is not a time"))
}

fn characters(run: &Run, args: Args, allowed: fn(&u8) -> bool) -> Result<Value> {
    let count = args.count(0).unwrap_or(0);
    limits::spend(count)?;
    let alphabet: Vec<char> = (b' '..=b'~').filter(allowed).map(char::from).collect();
    make_up_text(run, args, |random| Ok((0..count).filter_map(|_| alphabet.choose(random)).collect()))
}
