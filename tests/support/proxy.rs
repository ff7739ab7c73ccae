//! A proxy on loopback, before the API server or the git server, that can make requests fail.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::task::Poll;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Method, StatusCode, header};
use http_body_util::BodyExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use serde_json::json;
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Api, Controller, SYSTEM_NAMESPACE};

const HANG: Duration = Duration::from_millis(800);

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    /// The request is not passed on, and gets this status.
    Refuse(StatusCode),
    /// The request takes effect, but gets this status.
    LoseAnswer(StatusCode),
    /// Half of the answer comes, then nothing for a while, and then the connection breaks.
    Stall,
    /// One bit of the answer is wrong.
    Garble,
}

pub struct Proxy {
    pub url: String,
    shared: Arc<Shared>,
}

struct Shared {
    upstream: kube::Client,
    trouble: Mutex<Option<Trouble>>,
    /// What each request waits before it is passed on.
    delay: Mutex<Duration>,
    /// Ends every watch, and refuses new ones until it is replaced.
    blackout: Mutex<CancellationToken>,
    /// Makes the watches that are open pass nothing on, without ending them.
    silence: Mutex<CancellationToken>,
    /// A resource that cannot be listed or watched, and the status that says so.
    unlistable: watch::Sender<Option<(&'static str, StatusCode)>>,
    /// Each open watch holds a clone.
    watches: Arc<()>,
    requests: AtomicUsize,
    writes: AtomicUsize,
    mishaps: AtomicUsize,
    expiries: AtomicUsize,
}

struct Trouble {
    /// The share of requests that fail.
    share: f64,
    writes_only: bool,
    mishaps: &'static [Mishap],
    random: fastrand::Rng,
}

impl Proxy {
    /// Every later start of the controller reaches the API server through the proxy.
    pub fn before(controller: &Controller, api: &Api) -> Self {
        let proxy = Self::to_api_server(api);
        let mut identity = api.within(SYSTEM_NAMESPACE).as_account("kusync-controller");
        identity.server = proxy.url.clone();
        controller.env("KUBECONFIG", identity.kubeconfig());
        proxy
    }

    /// Clients bring their own token.
    pub fn to_api_server(api: &Api) -> Self {
        let file = Kubeconfig::read_from(api.kubeconfig_for(json!({}))).unwrap();
        Self::start(
            RUNTIME.block_on(kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default())).unwrap(),
        )
    }

    pub fn to(url: &str) -> Self {
        Self::start(kube::Config::new(url.parse().unwrap()))
    }

    fn start(mut config: kube::Config) -> Self {
        config.default_retry = false;
        config.proxy_url = None;
        RUNTIME.block_on(async {
            let shared = Arc::new(Shared {
                upstream: config.try_into().unwrap(),
                trouble: Mutex::default(),
                delay: Mutex::default(),
                blackout: Mutex::default(),
                silence: Mutex::default(),
                unlistable: watch::Sender::new(None),
                requests: 0.into(),
                watches: Arc::default(),
                writes: 0.into(),
                mishaps: 0.into(),
                expiries: 0.into(),
            });
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let url = format!("http://{}", listener.local_addr().unwrap());
            let router = axum::Router::new().fallback(relay).with_state(shared.clone());
            tokio::spawn(axum::serve(listener.tap_io(|socket| _ = socket.set_nodelay(true)), router).into_future());
            Self { url, shared }
        })
    }

    pub fn trouble(&self, share: f64, mishaps: &'static [Mishap], random: fastrand::Rng) {
        *self.shared.trouble.lock() = Some(Trouble { share, writes_only: false, mishaps, random });
    }

    pub fn trouble_writes(&self, share: f64, mishaps: &'static [Mishap], random: fastrand::Rng) {
        *self.shared.trouble.lock() = Some(Trouble { share, writes_only: true, mishaps, random });
    }

    /// As if the server were this far away.
    pub fn delay(&self, delay: Duration) {
        *self.shared.delay.lock() = delay;
    }

    /// Ends the watches on a resource, and refuses to list or watch it across namespaces.
    pub fn refuse_lists(&self, plural: &'static str, code: StatusCode) {
        self.shared.unlistable.send_replace(Some((plural, code)));
    }

    /// As when a firewall forgets its connections. Later watches work.
    pub fn silence_watches(&self) {
        std::mem::take(&mut *self.shared.silence.lock()).cancel();
    }

    pub fn block_watches(&self) {
        self.shared.blackout.lock().cancel();
    }

    pub fn heal(&self) {
        *self.shared.trouble.lock() = None;
        self.shared.unlistable.send_replace(None);
        let mut blackout = self.shared.blackout.lock();
        if blackout.is_cancelled() {
            *blackout = CancellationToken::new();
        }
    }

    pub fn open_watches(&self) -> usize {
        Arc::strong_count(&self.shared.watches) - 1
    }

    /// Requests other than watches that were passed on.
    pub fn requests(&self) -> usize {
        self.shared.requests.load(Relaxed)
    }

    /// Requests other than reads and the Lease's.
    pub fn writes(&self) -> usize {
        self.shared.writes.load(Relaxed)
    }

    pub fn mishaps(&self) -> usize {
        self.shared.mishaps.load(Relaxed)
    }

    /// Watches that the API server ended because their history was gone.
    pub fn expiries(&self) -> usize {
        self.shared.expiries.load(Relaxed)
    }
}

impl Shared {
    fn draw(&self, is_write: bool) -> Option<Mishap> {
        let mut trouble = self.trouble.lock();
        let Trouble { share, mishaps, random, .. } =
            trouble.as_mut().filter(|trouble| is_write || !trouble.writes_only)?;
        let mishap = random.choice(*mishaps).filter(|_| random.f64() < *share)?;
        self.mishaps.fetch_add(1, Relaxed);
        Some(*mishap)
    }

    async fn forward(&self, request: Request) -> Option<http::Response<kube::client::Body>> {
        let delay = *self.delay.lock();
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        let (mut head, body) = request.into_parts();
        head.headers.remove(header::HOST);
        let body = body.collect().await.ok()?.to_bytes();
        self.upstream.send(http::Request::from_parts(head, body.into())).await.ok()
    }
}

async fn relay(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let is_watch = request.uri().query().is_some_and(|query| query.contains("watch=true"));
    let is_write = request.method() != Method::GET && !request.uri().path().contains("/leases");
    shared.writes.fetch_add(is_write.into(), Relaxed);
    let path = request.uri().path().to_owned();
    let refusal = move |unlistable: &Option<(&str, StatusCode)>| {
        let (plural, code) = (*unlistable)?;
        (path.ends_with(&format!("/{plural}")) && !path.contains("/namespaces/")).then_some(code)
    };
    let mishap = refusal(&shared.unlistable.borrow()).map(Mishap::Refuse).or_else(|| shared.draw(is_write));
    let blackout = shared.blackout.lock().clone();
    let silence = shared.silence.lock().clone();
    match mishap {
        Some(Mishap::Refuse(code)) => return failure(code),
        _ if is_watch && blackout.is_cancelled() => return failure(StatusCode::SERVICE_UNAVAILABLE),
        _ => {}
    }
    shared.requests.fetch_add((!is_watch).into(), Relaxed);
    let Some(response) = shared.forward(request).await else { return broken(Bytes::new(), Duration::ZERO) };
    if let Some(Mishap::LoseAnswer(code)) = mishap {
        return failure(code);
    }
    let (mut head, body) = response.into_parts();
    head.headers.remove(header::TRANSFER_ENCODING);
    if is_watch {
        let open = shared.watches.clone();
        let mut unlistable = shared.unlistable.subscribe();
        let ended = async move {
            _ = blackout.run_until_cancelled(unlistable.wait_for(|unlistable| refusal(unlistable).is_some())).await;
        };
        let heard = body.into_data_stream().take_until(silence.clone().cancelled_owned());
        let hush = stream::poll_fn(move |_| if silence.is_cancelled() { Poll::Pending } else { Poll::Ready(None) });
        let events = heard.chain(hush).take_until(ended).inspect(move |chunk| {
            let _held = &open;
            let expired = chunk.as_ref().is_ok_and(|chunk| memchr::memmem::find(chunk, b"\"code\":410").is_some());
            shared.expiries.fetch_add(expired.into(), Relaxed);
        });
        return Response::from_parts(head, Body::from_stream(events));
    }
    let Ok(body) = body.collect().await else { return broken(Bytes::new(), Duration::ZERO) };
    let mut body = Vec::from(body.to_bytes());
    let middle = body.len() / 2;
    match mishap {
        Some(Mishap::Stall) => {
            return Response::from_parts(head, broken(body[..middle].to_vec().into(), HANG).into_body());
        }
        Some(Mishap::Garble) if !body.is_empty() => body[middle] ^= 1,
        _ => {}
    }
    Response::from_parts(head, body.into())
}

/// As the API server words it.
fn failure(code: StatusCode) -> Response {
    let status = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.as_u16(), "message": "injected failure",
    });
    (code, [(header::CONTENT_TYPE, "application/json"), (header::RETRY_AFTER, "1")], status.to_string()).into_response()
}

/// Sends the start of a body, and breaks the connection after a pause.
fn broken(start: Bytes, pause: Duration) -> Response {
    let end = stream::once(async move {
        tokio::time::sleep(pause).await;
        Err(io::Error::from(io::ErrorKind::ConnectionReset))
    });
    Response::new(Body::from_stream(stream::iter([Ok(start)]).chain(end)))
}
