//! Go's strings, which hold any bytes.

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use super::memory::Held;

const INLINE: usize = 22;

/// Immutable bytes, mostly UTF-8. Cloning is cheap.
#[derive(Clone)]
pub struct Str(Repr);

#[derive(Clone)]
enum Repr {
    /// A length, and the bytes followed by zeros.
    Inline(u8, [u8; INLINE]),
    Shared(Rc<(Vec<u8>, Held)>),
    /// Bytes that the caller holds anyway, such as a chart's file.
    Lent(Arc<[u8]>),
}

impl Str {
    /// The string, if it is short enough to need no allocation.
    #[inline]
    pub(super) fn short(bytes: &[u8]) -> Option<Self> {
        let mut inline = [0; INLINE];
        inline.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(Self(Repr::Inline(bytes.len() as u8, inline)))
    }

    /// The text, with U+FFFD for bytes that are not UTF-8.
    pub fn to_text(&self) -> Cow<'_, str> {
        std::str::from_utf8(self).map_or_else(|_| String::from_utf8_lossy(self), Cow::Borrowed)
    }
}

impl Deref for Str {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Repr::Inline(length, bytes) => &bytes[..usize::from(*length)],
            Repr::Shared(shared) => &shared.0,
            Repr::Lent(bytes) => bytes,
        }
    }
}

impl Default for Str {
    fn default() -> Self {
        Self(Repr::Inline(0, [0; INLINE]))
    }
}

impl From<&[u8]> for Str {
    fn from(bytes: &[u8]) -> Self {
        Self::short(bytes).unwrap_or_else(|| bytes.to_vec().into())
    }
}

impl From<Arc<[u8]>> for Str {
    fn from(bytes: Arc<[u8]>) -> Self {
        Self(Repr::Lent(bytes))
    }
}

impl From<Vec<u8>> for Str {
    fn from(bytes: Vec<u8>) -> Self {
        if bytes.len() <= INLINE {
            return bytes.as_slice().into();
        }
        let held = Held::new(bytes.capacity() + 64);
        Self(Repr::Shared(Rc::new((bytes, held))))
    }
}

impl From<&str> for Str {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<String> for Str {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl AsRef<[u8]> for Str {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Borrow<[u8]> for Str {
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl PartialEq for Str {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Str {}

impl PartialOrd for Str {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Str {
    /// The order of the bytes. Most keys of a map differ in their first eight, which compare as one number.
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        if let (Repr::Inline(_, left), Repr::Inline(_, right)) = (&self.0, &other.0) {
            let start = |bytes: &[u8; INLINE]| bytes.first_chunk().copied().map(u64::from_be_bytes);
            if start(left) != start(right) {
                return start(left).cmp(&start(right));
            }
        }
        (**self).cmp(other)
    }
}

impl Hash for Str {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Display for Str {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.to_text())
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(&self.to_text(), f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_sort_by_their_bytes_however_they_are_stored() {
        let texts =
            ["", "\0", "a", "a\0", "a\0b", "ab", "abcdefgh", "abcdefghi", "abcdefghijklmnopqrstuvwxyz", "b", "é"];
        let forms =
            |text: &'static str| [Str::from(text), Arc::<[u8]>::from(text.as_bytes()).into()].map(|form| (text, form));
        for (left, stored_left) in texts.into_iter().flat_map(forms) {
            for (right, stored_right) in texts.into_iter().flat_map(forms) {
                assert_eq!(stored_left.cmp(&stored_right), left.cmp(right), "{left:?} {right:?}");
            }
        }
    }
}
