//! Which version of a chart is wanted, by Helm's rules.

use dialect::range::tag_version;
use semver::Version;

use crate::source::error::quote;
use crate::source::request::parse_range;
use crate::source::{Digest, Error, ErrorKind};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Wanted {
    /// `1.2.3`, `v1.2.3-rc.1` or `1.2.3+build`.
    Exact(String),
    /// The highest version in a range. `1.2` is one too.
    Range(String),
    /// `sha256:<hex>`, or a revision `1.2.3@sha256:<hex>`.
    Revision { version: Option<String>, digest: Digest },
}

impl Wanted {
    /// No text means the highest version that is no pre-release.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        if let Some(start) = text.find("sha256:") {
            let (version, digest) = text.split_at(start);
            let version = Some(version.trim_end_matches('@').to_owned()).filter(|version| !version.is_empty());
            return Ok(Self::Revision { version, digest: digest.to_owned().try_into()? });
        }
        // A version may be copied from a registry's tag, which has `_` for `+`.
        let exact = text.replace('_', "+");
        if tag_version(&exact).is_some() {
            return Ok(Self::Exact(exact));
        }
        let range = if text.is_empty() { "*" } else { text };
        parse_range(range).map(|_| Self::Range(range.into()))
    }

    pub fn is_pinned(&self) -> bool {
        !matches!(self, Self::Range(_))
    }
}

/// Among `offers`, the version that is spelt exactly as `wanted`, or else the highest that `wanted` holds as a range.
pub fn choose<'a, T>(wanted: &str, offers: &'a [T], version: impl Fn(&T) -> &str) -> Result<&'a T, Error> {
    if let Some(exact) = offers.iter().find(|offer| version(offer) == wanted) {
        return Ok(exact);
    }
    let range = parse_range(wanted)?;
    // Reversed, so that the first of equal versions wins.
    let versions = || offers.iter().rev().filter_map(|offer| Some((lenient(version(offer))?, offer)));
    let highest = |a: &(Version, &T), b: &(Version, &T)| a.0.cmp(&b.0);
    let found = versions().filter(|(version, _)| range.contains(version)).max_by(highest);
    found.map(|(_, offer)| offer).ok_or_else(|| {
        let hint = versions().max_by(highest).map(|(_, offer)| format!("; the highest is {}", quote(version(offer))));
        Error::new(ErrorKind::NotFound, format!("no version matches {:?}{}", quote(wanted), hint.unwrap_or_default()))
    })
}

/// Helm also takes `1.2` and `2024.01.5` for versions.
fn lenient(text: &str) -> Option<Version> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (core, rest) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let numbers: Vec<u64> = core.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    let number = |index| numbers.get(index).copied().unwrap_or(0);
    Version::parse(&format!("{}.{}.{}{rest}", number(0), number(1), number(2))).ok().filter(|_| numbers.len() <= 3)
}

/// Whether Helm would list a chart of this version at all.
pub fn is_version(text: &str) -> bool {
    lenient(text).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_chosen_as_helm_chooses_it() {
        let offers = ["1.2.0", "v1.3.1", "1.10.0+b", "1.10.0+a", "2.0.0-rc.1", "0.9", "0.9.5", "0.08.1"];
        for (wanted, expected) in [
            ("*", "1.10.0+b"),
            ("1.3.1", "v1.3.1"),
            ("1.10.0+a", "1.10.0+a"),
            ("1.10.0", "1.10.0+b"),
            ("1.3", "v1.3.1"),
            ("0.9", "0.9"),
            ("<0.9.0", "0.08.1"),
            (">=1.0.0-0", "2.0.0-rc.1"),
        ] {
            assert_eq!(*choose(wanted, &offers, |offer| offer).unwrap(), expected, "{wanted}");
        }
        let error = choose("2.x", &offers, |offer| offer).unwrap_err();
        assert_eq!(error.to_string(), r#"no version matches "2.x"; the highest is 2.0.0-rc.1"#);
    }

    #[test]
    fn only_a_whole_version_or_a_digest_is_pinned() {
        let is_pinned = |text: &str| Wanted::parse(text).unwrap().is_pinned();
        let digest = Digest::of(b"").to_string();
        assert!(["1.2.3", "v1.2.3-rc.1", "1.2.3_build", &digest, &format!("1.2@{digest}")].into_iter().all(is_pinned));
        assert!(!["", "1.2", "1.2.x", "^1.2.3"].into_iter().any(is_pinned));
        assert!(Wanted::parse("latest").is_err() && Wanted::parse("1.2.3@sha256:12").is_err());
    }
}
