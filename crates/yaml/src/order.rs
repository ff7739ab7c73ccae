//! The order of a map's keys in the output.

use std::cmp::Ordering;

use super::{Error, Map, Node, Scalar};

pub type Entry = (Scalar, Node);

/// go-yaml's "natural" order, in which `a2` precedes `a10`.
pub fn natural(a: &str, b: &str) -> Ordering {
    let common = a.floor_char_boundary(a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count());
    let ((shared, a), b) = (a.split_at(common), &b[common..]);
    let (Some(first), Some(second)) = (a.chars().next(), b.chars().next()) else { return a.len().cmp(&b.len()) };
    match (first.is_alphabetic(), second.is_alphabetic()) {
        (true, true) => first.cmp(&second),
        (false, false) => {
            // Zeros count where they continue a number: `a100` against `a12`.
            let mut earlier = shared.bytes().rev().take_while(u8::is_ascii_digit);
            let start = i64::from((first == '0' || second == '0') && earlier.any(|digit| digit != b'0'));
            let number = |text: &str| {
                text.bytes().take_while(u8::is_ascii_digit).fold((start, 0), |(value, length), digit| {
                    (value.wrapping_mul(10).wrapping_add(i64::from(digit - b'0')), length + 1)
                })
            };
            number(a).cmp(&number(b)).then(first.cmp(&second))
        }
        (first_is_letter, second_is_letter) => first_is_letter.cmp(&second_is_letter),
    }
}

/// The entries in the given order of keys. A repeated key is an error.
pub fn sorted(map: &Map, order: impl Fn(&str, &str) -> Ordering + Copy) -> Result<Vec<&Entry>, Error> {
    let mut entries: Vec<&Entry> = map.entries.iter().collect();
    let before = move |a: &Entry, b: &Entry| order(&a.0.text, &b.0.text).is_lt();
    sort(&mut entries, before);
    match entries.array_windows().find(|[a, b]| a.0.text == b.0.text) {
        Some([(first, _), (second, _)]) => {
            Err(Error::new(second.line, format!("the key {:?} is already on line {}", second.text, first.line)))
        }
        None => Ok(entries),
    }
}

impl Node {
    /// Refuses a repeated key at any depth.
    pub fn check_repeats(&self) -> Result<(), Error> {
        self.as_map().map(|map| sorted(map, str::cmp)).transpose()?;
        self.items().iter().chain(self.entries().iter().map(|(_, value)| value)).try_for_each(Self::check_repeats)
    }
}

/// A stable merge sort. The natural order has cycles (`a1x`, `a2`, `a10`), on which the standard sorts may panic.
fn sort(entries: &mut [&Entry], before: impl Fn(&Entry, &Entry) -> bool + Copy) {
    if entries.len() <= 12 {
        for next in 1..entries.len() {
            let mut position = next;
            while position > 0 && before(entries[position], entries[position - 1]) {
                entries.swap(position, position - 1);
                position -= 1;
            }
        }
        return;
    }
    let middle = entries.len() / 2;
    sort(&mut entries[..middle], before);
    sort(&mut entries[middle..], before);
    let (first_half, mut right) = (entries[..middle].to_vec(), middle);
    for (taken, left) in first_half.into_iter().enumerate() {
        while right < entries.len() && before(entries[right], left) {
            entries[taken + right - middle] = entries[right];
            right += 1;
        }
        entries[taken + right - middle] = left;
    }
}
