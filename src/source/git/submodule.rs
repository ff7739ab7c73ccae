//! Where a submodule comes from, according to `.gitmodules`.
//!
//! libgit2's configuration parser is not used, because it follows `include` lines to files on our own disk.

use std::path::Path;

use super::{Error, ErrorKind, ObjectId, Reference, Request};
use crate::source::credentials::text;
use crate::source::location::Location;

/// The request for `commit` of the submodule at `path` in the repository that `parent` fetched.
pub fn request(parent: &Request, gitmodules: &[u8], path: &Path, commit: ObjectId) -> Result<Request, Error> {
    let base = Location::parse(&parent.url)?;
    let mut url = find_url(&text(gitmodules), path).ok_or_else(|| Error::invalid(".gitmodules gives no URL for it"))?;
    if url.starts_with("./") || url.starts_with("../") {
        url = base.join(&url);
    }
    if matches!(Location::parse(&url)?, Location::Local(_)) && !matches!(base, Location::Local(_)) {
        return Err(Error::new(ErrorKind::Refused, "a remote repository may not name a file:// URL or a local path"));
    }
    let credentials = parent.credentials.for_url(&parent.url, &url);
    Ok(Request { url, reference: Reference::Commit(commit.to_string()), credentials, ..parent.clone() })
}

fn find_url(gitmodules: &str, wanted: &Path) -> Option<String> {
    let (mut path, mut url) = (None, None);
    for line in gitmodules.lines().map(str::trim) {
        if line.starts_with('[') {
            (path, url) = (None, None);
        } else if let Some((key, value)) = line.split_once('=') {
            match key.trim().to_ascii_lowercase().as_str() {
                "path" => path = Some(unquote(value)),
                "url" => url = Some(unquote(value)),
                _ => {}
            }
        }
        if url.is_some() && path.as_ref().is_some_and(|path| Path::new(path) == wanted) {
            return url;
        }
    }
    None
}

fn unquote(value: &str) -> String {
    let mut plain = String::new();
    let mut quoted = false;
    let mut characters = value.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => quoted = !quoted,
            '\\' => plain.extend(characters.next()),
            '#' | ';' if !quoted => break,
            other => plain.push(other),
        }
    }
    plain.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_url_comes_from_the_section_with_that_path() {
        let file =
            "[submodule \"a\"]\n\turl = ../a.git ; old\n\tpath = lib/a\n[submodule \"b\"]\nPath=\"b#1\"\nURL=h:b\n";
        assert_eq!(find_url(file, Path::new("lib/a")).as_deref(), Some("../a.git"));
        assert_eq!(find_url(file, Path::new("b#1")).as_deref(), Some("h:b"));
        assert_eq!(find_url(file, Path::new("a")), None);
    }
}
