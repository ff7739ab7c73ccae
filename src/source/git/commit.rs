//! What a commit says about itself.

use jiff::Timestamp;

use super::object::header;
use crate::net::quote;

/// The texts are the committer's own claims, each cut to one short line with no control characters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommitInfo {
    /// The author's name, without the address.
    pub author: String,
    /// The first paragraph of the message, as `git log --format=%s` gives it.
    pub subject: String,
    /// When it was committed; 1970 if the commit does not say.
    pub time: Timestamp,
}

impl CommitInfo {
    pub(super) fn parse(commit: &[u8]) -> Self {
        // These lines read `Name <address> seconds zone`.
        let person = |role| String::from_utf8_lossy(header(commit, role).unwrap_or_default());
        let committer = person("committer");
        let seconds = committer.rsplit('>').next().and_then(|rest| rest.split_whitespace().next()?.parse().ok());
        let text = String::from_utf8_lossy(commit);
        let message = text.split_once("\n\n").unwrap_or_default().1.trim_start();
        let paragraph: Vec<_> = message.lines().take_while(|line| !line.trim().is_empty()).take(100).collect();
        Self {
            author: quote(person("author").split('<').next().unwrap_or_default()),
            subject: quote(&paragraph.join(" ")),
            time: seconds.and_then(|seconds| Timestamp::from_second(seconds).ok()).unwrap_or_default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_is_not_the_message_and_odd_text_becomes_one_line() {
        let commit = "tree 1\nauthor Zoë Li <z@example.com> 5 +0100\ncommitter Bot <b@example.com> 1700000000 -0800\n\
                      gpgsig -----BEGIN\n \n abc\n\nFix the\r\n\x1bcart\r\n\r\nBody\n";
        let info = CommitInfo::parse(commit.as_bytes());
        assert_eq!((info.author.as_str(), info.subject.as_str()), ("Zoë Li", "Fix the cart"));
        assert_eq!(info.time.as_second(), 1_700_000_000);
        assert_eq!(CommitInfo::parse(b"\xff").time, Timestamp::UNIX_EPOCH);
    }
}
