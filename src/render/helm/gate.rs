//! A proxy on loopback that holds Helm to the source policy.
//!
//! Checking a chart's `repo` is not enough: Helm goes on to the URLs in an index, to redirects, to a registry's token
//! service and to a schema's `$ref`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use crate::net::{self, Access};
use crate::source;

const MAX_HEAD: u64 = 64 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Serves until it is dropped.
pub struct Gate {
    address: SocketAddr,
    guard: Arc<Guard>,
}

struct Guard {
    access: Access,
    refusal: OnceLock<source::Error>,
    closed: OnceLock<()>,
}

impl Gate {
    pub fn open(access: &Access) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let guard = Arc::new(Guard { access: access.clone(), refusal: OnceLock::new(), closed: OnceLock::new() });
        let gate = Self { address: listener.local_addr()?, guard: guard.clone() };
        thread::Builder::new().spawn(move || {
            for client in listener.incoming().map_while(Result::ok).take_while(|_| guard.closed.get().is_none()) {
                let guard = guard.clone();
                // Without a thread the connection is dropped, and Helm reports that.
                let _ = thread::Builder::new().spawn(move || guard.serve(&client));
            }
        })?;
        Ok(gate)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Why the policy first turned Helm away, if it has.
    pub fn refusal(&self) -> Option<source::Error> {
        self.guard.refusal.get().cloned()
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.guard.closed.get_or_init(|| ());
        // Wakes the listener.
        let _ = TcpStream::connect(self.address);
    }
}

/// A request to a proxy: `CONNECT host:port` for HTTPS, or a whole URL for HTTP.
struct Request {
    method: String,
    target: String,
    url: Url,
    headers: String,
}

impl Request {
    /// Helm sends nothing more before it has an answer, so nothing is lost in the buffer.
    fn read(client: impl Read) -> io::Result<Self> {
        let mut lines = BufReader::new(client.take(MAX_HEAD)).lines().map_while(Result::ok);
        let first = lines.next().unwrap_or_default();
        let mut words = first.split(' ').map(str::to_owned);
        let (method, target) = words.next().zip(words.next()).ok_or(io::ErrorKind::InvalidData)?;
        let url = Url::parse(&format!("{}{target}", if method == "CONNECT" { "https://" } else { "" }));
        let headers = lines.take_while(|line| !line.is_empty()).map(|line| line + "\r\n").collect();
        Ok(Self { method, target, url: url.map_err(io::Error::other)?, headers })
    }

    fn is_tunnel(&self) -> bool {
        self.method == "CONNECT"
    }

    /// One request to a connection, since Helm would use the same one again for another host.
    fn head(&self, target: &str, extra: &str) -> String {
        let close = if self.is_tunnel() { "" } else { "Connection: close\r\n" };
        format!("{} {target} HTTP/1.1\r\n{}{extra}{close}\r\n", self.method, self.headers)
    }
}

impl Guard {
    fn serve(&self, mut client: &TcpStream) -> io::Result<()> {
        let request = Request::read(client)?;
        let server = match self.forward(&request, client) {
            Ok(server) => server,
            Err(error) => return write!(client, "HTTP/1.1 502 {error}\r\nConnection: close\r\n\r\n"),
        };
        let relay = |mut from: &TcpStream, to: &mut dyn Write| {
            let _ = io::copy(&mut from, to);
            let _ = (client.shutdown(Shutdown::Both), server.shutdown(Shutdown::Both));
        };
        thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, || {
                if request.is_tunnel() { relay(client, &mut &server) } else { relay(client, &mut io::sink()) }
            })?;
            relay(&server, &mut &*client);
            Ok(())
        })
    }

    /// Connects, directly or through the controller's own proxy, and passes the request on.
    fn forward(&self, request: &Request, mut client: &TcpStream) -> io::Result<TcpStream> {
        self.admit(self.access.check_url(&request.url))?;
        if let Some(proxy) = net::proxy_for(&request.url) {
            return through_proxy(&proxy, request);
        }
        let addresses = request.url.socket_addrs(|| None)?;
        let host = request.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        self.admit(
            addresses.iter().try_for_each(|address| self.access.check_address(host, address.port(), address.ip())),
        )?;
        let mut server = connect(&addresses)?;
        if request.is_tunnel() {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        } else {
            server.write_all(request.head(&request.url[Position::BeforePath..], "").as_bytes())?;
        }
        Ok(server)
    }

    fn admit(&self, verdict: Result<(), net::Error>) -> io::Result<()> {
        verdict.map_err(|refusal| self.refusal.get_or_init(|| refusal.into()).clone().into())
    }
}

/// The proxy's answer goes back to Helm as it is.
fn through_proxy(proxy: &str, request: &Request) -> io::Result<TcpStream> {
    let proxy = Url::parse(&format!("{}{proxy}", if proxy.contains("://") { "" } else { "http://" }));
    let proxy = proxy.ok().filter(|proxy| proxy.scheme() == "http");
    let proxy = proxy.ok_or_else(|| io::Error::other("charts need a proxy whose URL starts with http://"))?;
    let mut server = connect(&proxy.socket_addrs(|| None)?)?;
    server.write_all(request.head(&request.target, &authorization(&proxy)).as_bytes())?;
    Ok(server)
}

fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let none = Err(io::ErrorKind::AddrNotAvailable.into());
    addresses
        .iter()
        .fold(none, |earlier, address| earlier.or_else(|_| TcpStream::connect_timeout(address, CONNECT_TIMEOUT)))
}

fn authorization(proxy: &Url) -> String {
    if proxy.username().is_empty() {
        return String::new();
    }
    let login = format!("{}:{}", proxy.username(), proxy.password().unwrap_or_default());
    format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(percent_decode_str(&login).collect::<Vec<_>>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_controllers_own_proxy_gets_the_request_and_its_login() {
        let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let request =
            Request::read(b"CONNECT charts.test:443 HTTP/1.1\r\nHost: charts.test\r\n\r\n".as_slice()).unwrap();
        drop(through_proxy(&format!("me:a%40b@{}", proxy.local_addr().unwrap()), &request).unwrap());
        assert_eq!(
            io::read_to_string(proxy.accept().unwrap().0).unwrap(),
            "CONNECT charts.test:443 HTTP/1.1\r\nHost: charts.test\r\nProxy-Authorization: Basic bWU6YUBi\r\n\r\n"
        );
    }

    #[test]
    fn a_tunnel_leads_only_to_an_allowed_host() {
        let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let ask = |allowed: &str| {
            let gate =
                Gate::open(&net::Network::new(net::Policy::controller(vec![allowed.into()])).access("shop")).unwrap();
            let mut client = BufReader::new(TcpStream::connect(gate.address).unwrap());
            write!(client.get_mut(), "CONNECT {} HTTP/1.1\r\n\r\n", server.local_addr().unwrap()).unwrap();
            let head: Vec<_> =
                client.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            (head[0].clone(), gate.refusal(), client)
        };
        let (status, refusal, _) = ask("charts.example.com");
        assert!(status.starts_with("HTTP/1.1 502") && refusal.is_some(), "{status}");

        let (status, refusal, mut client) = ask("127.0.0.1");
        assert_eq!((status.as_str(), refusal), ("HTTP/1.1 200 OK", None));
        client.get_mut().write_all(b"ping").unwrap();
        let (mut peer, mut heard) = (server.accept().unwrap().0, [0; 4]);
        peer.read_exact(&mut heard).and_then(|()| peer.write_all(b"pong")).unwrap();
        drop(peer);
        assert_eq!((&heard, io::read_to_string(client).unwrap().as_str()), (b"ping", "pong"));
    }
}
