//! The `Warning` headers of the API server's answers, such as that an API version is deprecated.

use std::cell::RefCell;

use http::{HeaderMap, header};

/// A webhook can send any number.
const MOST: usize = 20;

tokio::task_local! {
    static HEARD: RefCell<Vec<String>>;
}

/// Runs `requests`, and gives each warning of the successful ones once. An enclosing call does not get them.
pub async fn with_warnings<T>(requests: impl Future<Output = T>) -> (T, Vec<String>) {
    HEARD.scope(RefCell::default(), async { (requests.await, HEARD.with(RefCell::take)) }).await
}

/// Hands the warnings of an answer to whoever is collecting them.
pub(super) fn note(headers: &HeaderMap) {
    for value in headers.get_all(header::WARNING) {
        let Some(text) = text_of(&String::from_utf8_lossy(value.as_bytes())) else { continue };
        let _ = HEARD.try_with(|heard| {
            let mut heard = heard.borrow_mut();
            if heard.len() < MOST && !heard.contains(&text) {
                heard.push(text);
            }
        });
    }
}

/// A header reads `299 - "text"`, with a backslash before each quote and backslash of the text.
fn text_of(header: &str) -> Option<String> {
    let mut letters = header.strip_prefix("299 ")?.split_once('"')?.1.chars();
    let mut text = String::new();
    loop {
        match letters.next()? {
            '"' => return Some(text),
            '\\' => text.push(letters.next()?),
            letter => text.push(letter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(warning: &str) {
        note(&[(header::WARNING, warning.parse().unwrap())].into_iter().collect());
    }

    #[tokio::test]
    async fn each_warning_goes_once_to_the_innermost_collector() {
        let requests = async {
            answer(r#"299 - "unknown field \"a\"""#);
            with_warnings(async { answer(r#"299 - "of a trial""#) }).await;
            answer(r#"299 - "unknown field \"a\"""#);
            answer(r#"110 cache "stale""#);
        };
        assert_eq!(with_warnings(requests).await.1, [r#"unknown field "a""#]);
    }
}
