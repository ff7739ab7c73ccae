//! Semantic versions.

use dialect::range::{Range, loose_version};
use semver::{BuildMetadata, Prerelease};

use super::{Function, ok, pure};
use crate::Param::String as Text;
use crate::{Error, Object, Result, Value, limits};

pub const TABLE: &[Function] = &[
    pure("semver", &[Text], |a| {
        let original = a.utf8(0).into_owned();
        ok(Value::object(Version { parsed: parse(&original)?, original, pointer: true }))
    }),
    pure("semverCompare", &[Text, Text], |a| {
        limits::spend(10 + a.text(0).len())?;
        let range =
            Range::parse(&a.utf8(0)).ok_or_else(|| Error::new("the range is not one such as >=1.2.0 or 1.x"))?;
        ok(range.contains(&parse(&a.utf8(1))?))
    }),
];

fn parse(text: &str) -> Result<semver::Version> {
    loose_version(text).ok_or_else(|| Error::new("the version is not a semantic version such as 1.2.3"))
}

struct Version {
    parsed: semver::Version,
    original: String,
    pointer: bool,
}

impl Version {
    fn changed(&self, change: impl FnOnce(&mut semver::Version)) -> Value {
        let mut parsed = self.parsed.clone();
        change(&mut parsed);
        let prefix = if self.original.starts_with('v') { "v" } else { "" };
        Value::object(Self { original: format!("{prefix}{parsed}"), parsed, pointer: false })
    }

    fn release(&self, major: u64, minor: u64, patch: u64) -> Value {
        self.changed(|version| *version = semver::Version::new(major, minor, patch))
    }

    fn compare(&self, method: &str, other: &Self) -> Option<Value> {
        let order = self.parsed.cmp_precedence(&other.parsed);
        Some(match method {
            "Compare" => Value::Int(order as i64),
            "Equal" => order.is_eq().into(),
            "LessThan" => order.is_lt().into(),
            "LessThanEqual" => order.is_le().into(),
            "GreaterThan" => order.is_gt().into(),
            "GreaterThanEqual" => order.is_ge().into(),
            _ => return None,
        })
    }
}

impl Object for Version {
    fn type_name(&self) -> &'static str {
        if self.pointer { "*semver.Version" } else { "semver.Version" }
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        Vec::new()
    }

    fn call(&self, method: &str, args: &[Value]) -> Option<Result<Value>> {
        let semver::Version { major, minor, patch, ref pre, ref build } = self.parsed;
        let invalid = |_| Error::new("this cannot be part of a semantic version");
        Some(Ok(match (method, args) {
            ("Major", []) => Value::Uint64(major),
            ("Minor", []) => Value::Uint64(minor),
            ("Patch", []) => Value::Uint64(patch),
            ("Prerelease", []) => pre.as_str().into(),
            ("Metadata", []) => build.as_str().into(),
            ("Original", []) => self.original.as_str().into(),
            ("String", []) => self.parsed.to_string().into(),
            ("IncMajor", []) => self.release(major.checked_add(1)?, 0, 0),
            ("IncMinor", []) => self.release(major, minor.checked_add(1)?, 0),
            ("IncPatch", []) => self.release(major, minor, patch.checked_add(pre.is_empty().into())?),
            ("SetPrerelease", [text]) => {
                return Some(
                    Prerelease::new(text.as_str()?)
                        .map(|pre| self.changed(|version| version.pre = pre))
                        .map_err(invalid),
                );
            }
            ("SetMetadata", [text]) => {
                let build = BuildMetadata::new(text.as_str()?).map_err(invalid);
                return Some(build.map(|build| self.changed(|version| version.build = build)));
            }
            (_, [other]) => self.compare(method, other.as_object()?)?,
            _ => return None,
        }))
    }

    fn text(&self) -> Option<String> {
        Some(self.parsed.to_string())
    }

    fn json_value(&self) -> Option<Value> {
        self.text().map(Value::from)
    }
}
