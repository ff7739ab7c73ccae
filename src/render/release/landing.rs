//! Where made-up values land in the objects, and what a live object has in such a place.

use std::collections::HashMap;

use helm::Lookup;

use super::leaves::{Flat, ReadLive, decode, digest, name_of};
use crate::render::Error;

/// A shorter value occurs in other text by chance.
const SHORTEST: usize = 6;
/// How often a value may have passed through `b64enc`, besides the once that a Secret needs.
const MOST_ENCODINGS: usize = 2;
const PEM_BEGIN: &str = "-----BEGIN ";

/// The landings of each value, those in Secrets first.
pub struct Landings(HashMap<String, Vec<Landing>>);

struct Landing {
    /// The same from one render to the next, whatever the value and whichever call made it.
    place: String,
    object: Lookup,
    path: String,
    encodings: usize,
    pattern: std::rc::Rc<Pattern>,
    hole: usize,
}

/// A text, cut at the made-up values in it. There is one more literal than there are holes.
struct Pattern {
    literals: Vec<String>,
    holes: Vec<String>,
}

impl Landings {
    pub fn find(objects: &[Flat], values: &[&str]) -> Self {
        let values: Vec<_> = values.iter().copied().filter(|value| value.len() >= SHORTEST).collect();
        let mut landings = Self(HashMap::new());
        let (secrets, others): (Vec<_>, Vec<_>) = objects.iter().partition(|object| object.is_secret());
        for object in secrets.into_iter().chain(others) {
            for (path, leaf) in object.leaves.iter().filter(|(_, leaf)| leaf.text.len() >= SHORTEST) {
                let layers = std::iter::successors(Some(leaf.text.clone()), |text| decode(text));
                let mut layers = layers.take(MOST_ENCODINGS + 1).enumerate();
                if let Some((encodings, pattern)) =
                    layers.find_map(|(encodings, text)| Some((encodings, Pattern::cut(&text, &values)?)))
                {
                    landings.add(&object.id, path, encodings, pattern);
                }
            }
        }
        landings
    }

    fn add(&mut self, object: &Lookup, path: &str, encodings: usize, pattern: Pattern) {
        let pattern = std::rc::Rc::new(pattern);
        let mut seen: HashMap<&str, usize> = HashMap::new();
        for (hole, (value, before)) in pattern.holes.iter().zip(&pattern.literals).enumerate() {
            // What stands before it on its line tells it from the other values of a configuration file.
            let label = last_line(before);
            let count = seen.entry(label).and_modify(|count| *count += 1).or_default();
            let place = digest([name_of(object).as_str(), path, label, &count.to_string()]);
            let landing =
                Landing { place, object: object.clone(), path: path.into(), encodings, pattern: pattern.clone(), hole };
            self.0.entry(value.clone()).or_default().push(landing);
        }
    }

    pub fn places(&self, value: &str) -> Vec<String> {
        self.0.get(value).into_iter().flatten().map(|landing| landing.place.clone()).collect()
    }

    /// What the cluster has where `value` lands.
    pub fn live_value(&self, value: &str, read_live: ReadLive) -> Result<Option<String>, Error> {
        for landing in self.0.get(value).into_iter().flatten() {
            let live = read_live(&landing.object)?;
            let text = live.and_then(|leaves| Some(leaves.get(&landing.path)?.text.clone()));
            let text = (0..landing.encodings).fold(text, |text, _| decode(&text?));
            if let Some(found) = text.and_then(|text| landing.pattern.capture(landing.hole, &text)) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}

fn last_line(text: &str) -> &str {
    text.rsplit('\n').next().unwrap_or_default()
}

impl Pattern {
    /// `None` if the text holds none of the values.
    fn cut(text: &str, values: &[&str]) -> Option<Self> {
        let mut found: Vec<_> = values.iter().flat_map(|value| text.match_indices(*value)).collect();
        found.sort_by_key(|(start, value)| (*start, std::cmp::Reverse(value.len())));
        let mut pattern = Self { literals: Vec::new(), holes: Vec::new() };
        let mut done = 0;
        for (start, value) in found {
            if start >= done {
                pattern.literals.push(text[done..start].into());
                pattern.holes.push(value.into());
                done = start + value.len();
            }
        }
        pattern.literals.push(text.get(done..).filter(|_| done > 0)?.into());
        Some(pattern)
    }

    /// What `live` has in a hole. If the texts differ elsewhere, a single line that fits will do.
    fn capture(&self, hole: usize, live: &str) -> Option<String> {
        if let Some(found) = self.fit(live) {
            return Some((*found.get(hole)?).into());
        }
        let (line, hole) = self.line_of(hole)?;
        let mut fitting = live.lines().filter_map(|live| line.fit(live));
        let only = fitting.next().filter(|_| fitting.next().is_none())?;
        Some((*only.get(hole)?).into())
    }

    /// The line that a hole is on, if that has more than holes, and the hole's position in it.
    fn line_of(&self, hole: usize) -> Option<(Self, usize)> {
        let breaks = |index: &usize| self.literals[*index].contains('\n');
        let first = (0..=hole).rev().find(breaks).unwrap_or(0);
        let last = (hole + 1..self.literals.len()).find(breaks).unwrap_or(self.holes.len());
        let mut literals = vec![last_line(&self.literals[first]).to_owned()];
        literals.extend_from_slice(&self.literals[first + 1..last]);
        literals.push(self.literals[last].lines().next().unwrap_or_default().into());
        let has_text = literals.iter().any(|literal| !literal.trim().is_empty());
        has_text.then(|| (Self { literals, holes: self.holes[first..last].to_vec() }, hole - first))
    }

    /// What fills each hole, if all else is the same in `live`.
    fn fit<'a>(&self, live: &'a str) -> Option<Vec<&'a str>> {
        let mut rest = live.strip_prefix(self.literals[0].as_str())?;
        let mut found = Vec::new();
        for (hole, next) in self.holes.iter().zip(&self.literals[1..]) {
            let is_pem = hole.starts_with(PEM_BEGIN);
            let end = if found.len() + 1 == self.holes.len() {
                rest.strip_suffix(next.as_str())?.len()
            } else if is_pem {
                end_of_pem(rest)?
            } else if rest.get(hole.len()..).is_some_and(|after| after.starts_with(next.as_str())) {
                hole.len()
            } else {
                rest.find(next.as_str())?
            };
            let filling = &rest[..end];
            // Otherwise it is more likely text that the chart no longer writes.
            let is_value = filling == live || is_pem || end == hole.len() || !filling.contains(char::is_whitespace);
            found.push(Some(filling).filter(|filling| is_value && !filling.is_empty())?);
            rest = rest[end..].strip_prefix(next.as_str())?;
        }
        Some(found)
    }
}

fn end_of_pem(text: &str) -> Option<usize> {
    const END: &str = "-----END ";
    const DASHES: &str = "-----";
    let label = text.find(END)? + END.len();
    Some(label + text[label..].find(DASHES)? + DASHES.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn capture(text: &str, hole: usize, live: &str) -> Option<String> {
        Pattern::cut(text, &["AAAAAA", "BBBBBB"])?.capture(hole, live)
    }

    #[test]
    fn a_value_is_found_alone_and_among_other_text_and_values() {
        assert_eq!(capture("AAAAAA", 0, "my old one").unwrap(), "my old one");
        assert_eq!(capture("db://AAAAAA:BBBBBB@host", 1, "db://admin:p:w@host").unwrap(), "p:w");
        assert_eq!(capture("AAAAAABBBBBB", 1, "123456abcdef").unwrap(), "abcdef");
    }

    #[test]
    fn a_file_that_differs_elsewhere_is_searched_for_the_one_line() {
        let file = "port: 81\nkey: AAAAAA\npassword: BBBBBB\n";
        assert_eq!(capture(file, 1, "port: 80\npassword: kept\n").unwrap(), "kept");
        assert_eq!(capture(file, 0, "port: 80\npassword: kept\n"), None);
        assert_eq!(capture(file, 1, "password: one\npassword: two\n"), None);
    }

    #[test]
    fn text_that_the_chart_has_dropped_is_not_taken_for_the_value() {
        assert_eq!(capture("run --key=AAAAAA", 0, "run --key=kept --debug"), None);
    }
}
