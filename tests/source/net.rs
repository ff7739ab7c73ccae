//! Requests of any kind, and what a tenant may reach with them.

use kusync::net::{Access, Deadline, Error, ErrorKind, Method, Network, Policy, Request};

use crate::fixtures::{Client, Fault, HttpHost, TIMEOUT};

fn network(private_hosts: &[&str]) -> Network {
    let hosts = private_hosts.iter().map(|host| host.replace("http://", "")).collect();
    Network::new(Policy::controller(vec![]).with_tenants("system", hosts))
}

fn serving(content: &str) -> HttpHost {
    let host = HttpHost::plain();
    host.put("/file", "text/plain", content);
    host
}

fn call(access: &Access, method: Method, host: &str) -> Result<Vec<u8>, Error> {
    let request = Request::new(method, format!("{host}/file").parse().unwrap()).header("Authorization", "Bearer hush");
    access.send(request, Deadline::after(TIMEOUT))?.success("file")?.bytes("file", 100)
}

#[test]
fn a_tenant_neither_reads_from_nor_posts_to_loopback_under_any_name() {
    let (host, network) = (serving("inside"), network(&[]));
    for name in ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"] {
        let url = host.url.replace("127.0.0.1", name);
        // This leaves a connection open, which the tenant must not be given.
        assert_eq!(call(&network.access("system"), Method::GET, &host.url).unwrap(), b"inside");
        host.take_seen();
        for method in [Method::GET, Method::POST] {
            let error = call(&network.access("shop"), method, &url).unwrap_err();
            assert!(error.kind() == ErrorKind::Refused && error.to_string().contains("--private-hosts"), "{error}");
        }
        assert!(host.take_seen().is_empty());
    }
}

#[test]
fn a_listed_host_is_open_to_a_tenant_and_leads_to_no_other() {
    let (listed, other) = (serving("listed"), serving("inside"));
    let tenant = network(&[&listed.url]).access("shop");
    assert_eq!(call(&tenant, Method::GET, &listed.url).unwrap(), b"listed");
    for url in [other.url.clone(), other.url.replace("127.0.0.1", "localhost")] {
        listed.fail(Some(Fault::Redirect(url)));
        assert_eq!(call(&tenant, Method::GET, &listed.url).unwrap_err().kind(), ErrorKind::Refused);
    }
    assert!(other.take_seen().is_empty());
}

#[test]
fn another_host_gets_neither_credentials_nor_a_write_by_a_redirect() {
    let (first, second, access) = (serving("first"), serving("second"), network(&[]).access("system"));
    first.fail(Some(Fault::Redirect(second.url.clone())));
    assert!(call(&access, Method::PUT, &first.url).unwrap_err().to_string().contains("redirects"));
    assert_eq!(call(&access, Method::GET, &first.url).unwrap(), b"second");
    assert!(matches!(&second.take_seen()[..], [only] if only.authorization.is_none()));
}

#[test]
fn an_error_shows_no_token_and_nothing_of_a_url_but_its_host() {
    let (host, access) = (HttpHost::plain(), network(&[]).access("system"));
    let url = format!("{}/hush?key=hush", host.url.replace("://", "://hush:hush@"));
    for status in [400, 401, 403, 404, 429, 500] {
        host.fail(Some(Fault::Status(status)));
        let error = call(&access, Method::POST, &url).unwrap_err().to_string();
        assert!(error.contains(&status.to_string()) && !error.contains("hush"), "{error}");
    }
    let request = Request::get(url.parse().unwrap()).header("authorization", "hush\nhush");
    assert!(!access.send(request, Deadline::after(TIMEOUT)).err().unwrap().to_string().contains("hush"));
}

#[test]
fn the_answer_of_a_server_that_is_no_git_server_is_not_quoted() {
    let host = HttpHost::plain();
    for content_type in ["text/plain", "application/x-git-upload-pack-advertisement"] {
        for answer in ["hush hush", "000dhush hush"] {
            host.put("/app/info/refs?service=git-upload-pack", content_type, answer);
            let error = Client::controller().head(&format!("{}/app", host.url)).unwrap_err().to_string();
            assert!(error.contains("git's") && !error.contains("hush"), "{error}");
        }
    }
}
