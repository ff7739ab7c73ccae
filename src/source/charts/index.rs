//! An HTTP repository's `index.yaml`: what it offers, and fetching it only when it has changed.

use std::collections::HashMap;
use std::io::{self, Read, Seek};
use std::sync::Arc;

use parking_lot::Mutex;
use url::Url;

use super::outline::{self, Node};
use super::version::is_version;
use crate::net::{Deadline, Request, Response, StatusCode};
use crate::source::allowance::Allowance;
use crate::source::oci::decompress;
use crate::source::scratch::Scratch;
use crate::source::sharing::{Caller, take_turn};
use crate::source::{Digest, Error};

const SIZE_LIMIT: u64 = 256 << 20;
/// Indexes arrive side by side, but are read one at a time, so that their outlines do not add up in memory.
static READING: Mutex<()> = Mutex::new(());

/// One version of a chart.
#[derive(Debug, PartialEq)]
pub struct Release {
    pub version: Box<str>,
    /// Absolute, or relative to the repository.
    pub url: Box<str>,
    pub digest: Option<Digest>,
}

type Releases = HashMap<Box<str>, Box<[Release]>>;

#[derive(Clone)]
pub struct Index {
    charts: Arc<Releases>,
    /// Of the file, which need not be read again if a server that knows no conditions sends the same.
    digest: Digest,
    /// The header that asks for the file only if it has changed.
    condition: Option<(&'static str, String)>,
}

impl Index {
    pub fn fetch(
        caller: &Caller,
        repository: &Url,
        last: Option<&Self>,
        scratch: &Scratch,
        deadline: Deadline,
    ) -> Result<Self, Error> {
        let mut request = Request::get(locate(repository, "index.yaml")?).header("accept-encoding", "gzip");
        if let Some((name, value)) = last.and_then(|last| last.condition.as_ref()) {
            request = request.header(name, value);
        }
        let response = caller.access.send(caller.sign(request), deadline)?;
        if let Some(last) = last.filter(|_| response.status() == StatusCode::NOT_MODIFIED) {
            return Ok(last.clone());
        }
        let response = response.success("repository's index.yaml")?;
        let condition = condition(&response);
        let file = scratch.file()?;
        let (digest, _) = Digest::copy(response.reader("repository's index.yaml", SIZE_LIMIT), &file)?;
        let charts = match last.filter(|last| last.digest == digest) {
            Some(last) => last.charts.clone(),
            None => {
                let _turn = take_turn(&READING, deadline)?;
                Arc::new(parse(|| (&file).rewind().and_then(|()| decompress(&file)))?)
            }
        };
        Ok(Self { charts, digest, condition })
    }

    pub fn releases(&self, chart: &str) -> Option<&[Release]> {
        self.charts.get(chart).map(AsRef::as_ref)
    }
}

/// Where a URL of the index leads. As with Helm, a relative one keeps the repository's query, which may be a token.
pub fn locate(repository: &Url, reference: &str) -> Result<Url, Error> {
    let mut base = repository.clone();
    base.set_path(&format!("{}/", repository.path().trim_end_matches('/')));
    let mut url =
        base.join(reference).map_err(|cause| Error::invalid(format!("the chart's URL is malformed: {cause}")))?;
    if Url::parse(reference).is_err() && url.origin() == base.origin() && url.query().is_none() {
        url.set_query(base.query());
    }
    Ok(url)
}

fn condition(response: &Response) -> Option<(&'static str, String)> {
    // A date has whole seconds: a file that was read in the second of its last change may change again unseen.
    let is_settled = |modified: &&str| response.header("date").is_some_and(|now| now != *modified);
    let by_date = || Some(("if-modified-since", response.header("last-modified").filter(is_settled)?.into()));
    response.header("etag").map(|tag| ("if-none-match", tag.into())).or_else(by_date)
}

fn parse<R: Read>(mut open: impl FnMut() -> io::Result<R>) -> Result<Releases, Error> {
    // What came compressed has not been measured yet.
    let whole = Allowance::new("the repository's index.yaml", SIZE_LIMIT);
    let index = outline::read(|| {
        whole.renew();
        Ok(whole.meter(open()?))
    })?;
    if index.get("apiVersion").is_none() {
        return Err(Error::invalid("index.yaml has no apiVersion; check that the URL is that of a chart repository"));
    }
    let charts = index.get("entries").map_or(&[][..], Node::pairs).iter().rev();
    Ok(charts.map(|(name, list)| ((**name).into(), list.items().iter().filter_map(release).collect())).collect())
}

/// Like Helm, this passes over an entry that is not valid.
fn release(entry: &Node) -> Option<Release> {
    let digest = entry.get("digest").and_then(Node::text);
    Some(Release {
        version: entry.get("version")?.text().filter(|version| is_version(version))?.into(),
        url: entry.get("urls")?.items().first()?.text()?.into(),
        digest: digest.and_then(|digest| Digest::from_hex(digest.trim_start_matches("sha256:"))),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::ErrorKind;

    fn read(text: impl AsRef<[u8]>) -> Result<Releases, Error> {
        parse(|| Ok(text.as_ref()))
    }

    #[test]
    fn every_way_of_writing_an_index_gives_the_same_releases() {
        let plain =
            "apiVersion: v1\nentries:\n  a:\n  - {version: 1.10, urls: [a.tgz], dependencies: [{version: 9.0.0}]}\n";
        let json = r#"{"entries":{"a":[null,{"description":"\ud83d\ude00","version":"1.10","urls":["a.tgz"],"n":-1}]},"apiVersion":"v1"}"#;
        let anchors = "x: [&u [a.tgz], &base {urls: *u, version: 0.1.0}]\napiVersion: v1\nentries:\n  a:\n  \
                       - {<<: [*base], version: 1.10}\n  - {version: latest, urls: *u}\n  - {version: 2.0.0}\n  -\n";
        let flow = "{apiVersion: v1, entries: {a: [{version: '1.10', urls: [a.tgz]}]}}";
        let utf16: Vec<u8> = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes();
        for text in [plain.into(), json.into(), anchors.into(), flow.into(), saved(plain), saved(json), utf16] {
            let expected = [Release { version: "1.10".into(), url: "a.tgz".into(), digest: None }];
            assert_eq!(*read(&text).unwrap()["a"], expected, "{}", String::from_utf8_lossy(&text));
        }
    }

    #[test]
    fn what_is_no_index_is_refused_with_the_cause() {
        for (text, words) in [
            ("", "is empty"),
            ("<html>Log in</html>", "no apiVersion"),
            ("apiVersion: v1\nentries:\n  a: [\n", "malformed at line 4"),
            ("entries: *missing", "no anchor"),
            (&"[".repeat(1000), "nests too deeply"),
        ] {
            assert!(read(text).unwrap_err().to_string().contains(words), "{words}");
        }
    }

    #[test]
    fn an_index_that_would_fill_the_memory_is_refused() {
        let doubling: String =
            (1..60).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)).collect();
        let long = "x".repeat(5 << 20);
        for text in [format!("a0: &a0 x\n{doubling}"), format!("a: {long}"), format!(r#"{{"a": "{long}"}}"#)] {
            assert_eq!(read(text).unwrap_err().kind(), ErrorKind::TooLarge);
        }
    }

    #[test]
    fn relative_urls_start_below_the_repository_and_alone_keep_its_query() {
        let repository = "https://a.test/charts?key=1".parse().unwrap();
        for (reference, expected) in [
            ("a.tgz", "https://a.test/charts/a.tgz?key=1"),
            ("../b/a.tgz", "https://a.test/b/a.tgz?key=1"),
            ("//b.test/a.tgz", "https://b.test/a.tgz"),
            ("https://b.test/a.tgz?x=2", "https://b.test/a.tgz?x=2"),
        ] {
            assert_eq!(locate(&repository, reference).unwrap().as_str(), expected);
        }
    }
}
