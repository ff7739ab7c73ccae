//! Version ranges in the syntax that Flux and Helm users know.
//!
//! The `semver` crate's own requirements are Cargo's: they need commas, have no `||`, `!=` or hyphen ranges, and read
//! a bare `1.2.3` as `^1.2.3`.

use semver::{Prerelease, Version};

const OPERATOR_CHARACTERS: [char; 6] = ['<', '>', '=', '!', '~', '^'];

/// Alternatives, each a list of terms that must all hold.
pub struct Range(Vec<Vec<Term>>);

struct Term {
    test: Test,
    /// The version as written, with zeros for the numbers left out.
    base: Version,
    /// How many leading numbers a version must share with `base` to be like it.
    shared: usize,
}

enum Test {
    Unlike,
    Above,
    AtLeast,
    Below,
    AtMost,
    /// Like `base`, and no lower.
    Compatible,
}

impl Range {
    pub fn parse(text: &str) -> Option<Self> {
        text.split("||").map(parse_terms).collect::<Option<_>>().map(Self)
    }

    /// A pre-release counts only in an alternative that names one, as `>=1.0.0-0` does.
    pub fn contains(&self, version: &Version) -> bool {
        self.0.iter().any(|terms| {
            (version.pre.is_empty() || terms.iter().any(|term| !term.base.pre.is_empty()))
                && terms.iter().all(|term| term.holds(version))
        })
    }
}

/// The version that a tag such as `v1.2.3` or `1.2.3-rc.1` names. As in Flux, numbers may have leading zeros, as in
/// `2025.02.03`, and a tag needs two dots, so `1.2` is no version and `1.2-rc.1` is.
pub fn tag_version(tag: &str) -> Option<Version> {
    let text = tag.strip_prefix('v').unwrap_or(tag);
    let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let numbers: Vec<u64> = numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    if numbers.len() > 3 || text.matches('.').count() < 2 {
        return None;
    }
    let number = |index| numbers.get(index).copied().unwrap_or(0);
    Version::parse(&format!("{}.{}.{}{suffix}", number(0), number(1), number(2))).ok()
}

/// A version as Helm reads it, which may start with `v` and leave numbers out.
pub fn loose_version(text: &str) -> Option<Version> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let mut numbers: Vec<u64> = numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    numbers.resize(numbers.len().max(3), 0);
    let [major, minor, patch] = numbers[..] else { return None };
    Version::parse(&format!("{major}.{minor}.{patch}{suffix}")).ok()
}

fn parse_terms(text: &str) -> Option<Vec<Term>> {
    let mut words = text.split([' ', ',', '\t']).filter(|word| !word.is_empty()).peekable();
    let mut terms = Vec::new();
    while let Some(word) = words.next() {
        let version = word.trim_start_matches(OPERATOR_CHARACTERS);
        let operator = word.strip_suffix(version)?;
        if operator.is_empty() && words.next_if_eq(&"-").is_some() {
            terms.extend([Term::parse(">=", version)?, Term::parse("<=", words.next()?)?]);
        } else {
            terms.push(Term::parse(operator, if version.is_empty() { words.next()? } else { version })?);
        }
    }
    (!terms.is_empty()).then_some(terms)
}

impl Term {
    fn parse(operator: &str, version: &str) -> Option<Self> {
        let version = version.strip_prefix('v').unwrap_or(version).split('+').next()?;
        let (numbers, pre) = version.split_once('-').unwrap_or((version, ""));
        let written = numbers.split('.').take_while(|number| !matches!(*number, "x" | "X" | "*"));
        let numbers: Vec<u64> = written.map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let given = Some(numbers.len()).filter(|&given| given <= 3)?;
        let number = |index| numbers.get(index).copied().unwrap_or(0);
        let base = Version { pre: Prerelease::new(pre).ok()?, ..Version::new(number(0), number(1), number(2)) };
        let (test, shared) = match operator {
            // Flux and Helm read a lone `*` after these as 0.0.0, and `~0.0.0` as any version.
            "!=" | ">" | "^" if given == 0 => return Self::parse(operator, &base.to_string()),
            "<=" | "=<" if given == 0 => (Test::AtMost, 2),
            "~" | "~>" if numbers == [0, 0, 0] => (Test::AtLeast, given),
            "" | "=" => (Test::Compatible, given),
            "!=" => (Test::Unlike, given),
            ">" => (Test::Above, given),
            ">=" | "=>" => (Test::AtLeast, given),
            "<" => (Test::Below, given),
            "<=" | "=<" => (Test::AtMost, given),
            "~" | "~>" => (Test::Compatible, given.min(2)),
            "^" => (Test::Compatible, numbers.iter().position(|&number| number != 0).map_or(given, |index| index + 1)),
            _ => return None,
        };
        Some(Self { test, base, shared })
    }

    fn holds(&self, version: &Version) -> bool {
        let numbers = |version: &Version| [version.major, version.minor, version.patch].into_iter().take(self.shared);
        let order = version.cmp_precedence(&self.base);
        let like = if self.shared == 3 { order.is_eq() } else { numbers(version).eq(numbers(&self.base)) };
        match self.test {
            Test::Unlike => !like || self.shared == 2 && version.pre != self.base.pre,
            Test::Above => order.is_gt() && !like,
            Test::AtLeast => order.is_ge(),
            Test::Below => order.is_lt(),
            Test::AtMost => order.is_le() || like,
            Test::Compatible => order.is_ge() && like,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_hold_the_versions_that_flux_users_expect() {
        for (range, inside, outside) in [
            ("*", "0.0.1 v9.9.9", "1.0.0-rc.1"),
            ("1.2.3", "1.2.3 v1.2.3+build", "1.2.4"),
            ("1.x", "1.0.0 1.9.9", "2.0.0 0.9.0 1.5.0-rc.1"),
            ("v1.2", "1.2.0 1.2.9", "1.3.0"),
            (">=1.2.0 <2.0.0", "1.2.0 1.10.0", "2.0.0 1.1.9"),
            (">= 1.2, < 2", "1.2.0", "2.0.0"),
            (">1.2 <=2.1", "1.3.0 2.1.9", "1.2.9 2.2.0"),
            ("~1.2.3", "1.2.3 1.2.9", "1.3.0 1.2.2"),
            ("~1", "1.9.0", "2.0.0"),
            ("^1.2", "1.9.0", "2.0.0 1.1.0"),
            ("^0.2.3", "0.2.9", "0.3.0"),
            ("^0.0.3", "0.0.3", "0.0.4"),
            ("1.2 - 1.4", "1.2.0 1.4.7", "1.5.0"),
            ("1.x !=1.4.0 || >=3", "1.3.0 3.1.0", "1.4.0 2.0.0"),
            (">=1.0.0-0", "1.0.0-rc.1 2.3.0-beta 2.3.0", "0.9.0"),
        ] {
            let parsed = Range::parse(range).unwrap();
            for (versions, expected) in [(inside, true), (outside, false)] {
                for version in versions.split(' ') {
                    assert_eq!(parsed.contains(&tag_version(version).unwrap()), expected, "{version} in {range}");
                }
            }
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for range in ["", "latest", ">=", "1.2.3.4", "1 ||", "<>1", "1 -"] {
            assert!(Range::parse(range).is_none(), "{range}");
        }
    }
}
