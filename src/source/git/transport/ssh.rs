//! SSH with a key and known hosts from a Secret. One connection serves many conversations, each on its own channel.

use std::io::{self, Read};
use std::net::{Shutdown, SocketAddr};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::{Buf, Bytes};
use russh::client::{Config, GexParams, Handle, Handler, Msg};
use russh::keys::{Algorithm, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKeyOrCertificate};
use russh::{Channel, ChannelMsg, Preferred, cipher, kex};
use tokio::net::TcpStream;
use tokio::runtime::Runtime;

use super::identity::private_key;
use super::known_hosts::KnownHost;
use super::{Answer, Transport, VERSION_2};
use crate::net::{Access, Deadline};
use crate::source::error::quote;
use crate::source::location::{SSH_PORT, SshAddress};
use crate::source::{Credentials, Error};

const COMPLAINT_LIMIT: usize = 4096;
/// Offered after russh's own, for servers that a FIPS profile or a hardening guide has narrowed down.
const MORE_KEY_EXCHANGES: [kex::Name; 5] =
    [kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521, kex::DH_G16_SHA512, kex::DH_G18_SHA512];

/// Sessions run on a thread of their own, since our callers block and may have no runtime.
static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).thread_name("ssh").enable_all().build()
});

fn wait<T>(deadline: Deadline, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let runtime = RUNTIME.as_ref().map_err(|cause| Error::network(format!("cannot start the SSH client: {cause}")))?;
    let patience = deadline.patience()?;
    runtime.block_on(async { tokio::time::timeout(patience, work).await }).map_err(|_| deadline.missed())?
}

pub struct Ssh {
    session: Handle<HostCheck>,
    _socket: Socket,
    command: String,
    conversation: Option<Conversation>,
}

/// Closes the connection when dropped, even if the session's task is stuck on a silent server.
struct Socket(std::net::TcpStream);

impl Drop for Socket {
    fn drop(&mut self) {
        // Fails only if the connection is closed already.
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

struct HostCheck(Arc<KnownHost>);

#[derive(Debug, thiserror::Error)]
enum HandshakeError {
    #[error(transparent)]
    Distrusted(Error),
    #[error(transparent)]
    Protocol(#[from] russh::Error),
}

impl Handler for HostCheck {
    type Error = HandshakeError;

    async fn check_server_key(&mut self, presented: &PublicKeyOrCertificate) -> Result<bool, HandshakeError> {
        self.0.check(presented).map(|()| true).map_err(HandshakeError::Distrusted)
    }
}

impl Ssh {
    pub fn connect(
        address: &SshAddress,
        credentials: &Credentials,
        access: &Access,
        deadline: Deadline,
    ) -> Result<Self, Error> {
        let port = address.port.unwrap_or(SSH_PORT);
        let key = private_key(credentials)?;
        let known = Arc::new(KnownHost::find(credentials.known_hosts().unwrap_or_default(), &address.host, port)?);
        let user = address.user.as_deref().or(credentials.username()).unwrap_or("git");
        wait(deadline, async {
            let (stream, socket) = dial(&address.host, port, access).await?;
            let mut session = shake_hands(stream, known).await?;
            log_in(&mut session, user, key).await?;
            Ok(Self { session, _socket: socket, command: address.upload_pack_command(), conversation: None })
        })
    }
}

async fn dial(host: &str, port: u16, access: &Access) -> Result<(TcpStream, Socket), Error> {
    let unreachable = |cause: io::Error| Error::network(format!("cannot reach the server: {cause}"));
    let addresses: Vec<SocketAddr> = tokio::net::lookup_host((host, port)).await.map_err(unreachable)?.collect();
    addresses.iter().try_for_each(|address| access.check_address(host, port, address.ip()))?;
    let stream = TcpStream::connect(addresses.as_slice()).await.map_err(unreachable)?.into_std()?;
    stream.set_nodelay(true)?;
    let socket = Socket(stream.try_clone()?);
    Ok((TcpStream::from_std(stream)?, socket))
}

async fn shake_hands(stream: TcpStream, known: Arc<KnownHost>) -> Result<Handle<HostCheck>, Error> {
    // RSA without a hash means SHA-1.
    let supported = Preferred::DEFAULT.key.iter().filter(|kind| **kind != Algorithm::Rsa { hash: None }).cloned();
    let supported: Vec<_> = supported.collect();
    let mut config = Config::default();
    config.preferred.kex = [&*Preferred::DEFAULT.kex, &MORE_KEY_EXCHANGES].concat().into();
    config.preferred.cipher = [&*Preferred::DEFAULT.cipher, &[cipher::AES_128_GCM]].concat().into();
    // OpenSSH's own bounds.
    config.gex = GexParams::new(2048, 3072, 8192).map_err(Error::broken_off)?;
    config.preferred.key = supported.iter().filter(|kind| known.has_key_for(kind)).cloned().collect();
    if known.has_authority() {
        config.preferred.host_key_certificates = supported.into();
    }
    let config = Arc::new(config);
    russh::client::connect_stream(config, stream, HostCheck(known.clone())).await.map_err(|error| match error {
        HandshakeError::Distrusted(error) => error,
        HandshakeError::Protocol(russh::Error::NoCommonAlgo { kind: russh::AlgorithmKind::Key, .. }) => {
            known.distrust("the server has no host key of a known type")
        }
        HandshakeError::Protocol(error) => {
            Error::network(format!("the SSH handshake failed: {}", quote(&error.to_string())))
        }
    })
}

async fn log_in(session: &mut Handle<HostCheck>, user: &str, key: PrivateKey) -> Result<(), Error> {
    let fingerprint = key.fingerprint(HashAlg::Sha256);
    let mut hash = None;
    if key.algorithm().is_rsa() {
        hash = session.best_supported_rsa_hash().await.map_err(Error::broken_off)?.unwrap_or(Some(HashAlg::Sha256));
    }
    let verdict = session.authenticate_publickey(user, PrivateKeyWithHashAlg::new(Arc::new(key), hash)).await;
    if verdict.map_err(Error::broken_off)?.success() {
        return Ok(());
    }
    Err(Error::authentication(format!(
        "authentication failed: the server does not accept the key {fingerprint}; add its public key to the repository"
    )))
}

impl Transport for Ssh {
    fn greet(&mut self, deadline: Deadline) -> Result<Answer<'_>, Error> {
        let start = async {
            let channel = self.session.channel_open_session().await?;
            // A server that ignores the variable answers in version 0.
            channel.set_env(false, "GIT_PROTOCOL", VERSION_2).await?;
            channel.exec(true, self.command.as_str()).await?;
            Ok::<_, russh::Error>(channel)
        };
        let channel = wait(deadline, async { start.await.map_err(Error::broken_off) })?;
        let conversation = Conversation { channel, unread: Bytes::new(), complaints: Vec::new(), deadline };
        Ok(Box::new(self.conversation.insert(conversation)))
    }

    fn send(&mut self, request: &[u8], _version_2: bool, deadline: Deadline) -> Result<Answer<'_>, Error> {
        let conversation = self.conversation.as_mut().ok_or_else(|| Error::broken_off("the channel is closed"))?;
        conversation.deadline = deadline;
        wait(deadline, async { conversation.channel.data(request).await.map_err(Error::broken_off) })?;
        Ok(Box::new(conversation))
    }

    fn hang_up(&mut self, farewell: &[u8]) {
        let Some(Conversation { channel, .. }) = self.conversation.take() else {
            return;
        };
        // What we came for has arrived. If the connection is broken, the next greeting finds out.
        let _ = wait(Deadline::after(Duration::from_secs(1)), async {
            let _ = channel.data(farewell).await;
            channel.close().await.map_err(Error::broken_off)
        });
    }
}

struct Conversation {
    channel: Channel<Msg>,
    unread: Bytes,
    /// The command's standard error, where hosts say that a repository does not exist.
    complaints: Vec<u8>,
    deadline: Deadline,
}

impl Read for Conversation {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            match wait(self.deadline, async { Ok(self.channel.wait().await) })? {
                Some(ChannelMsg::Data { data }) => self.unread = data,
                Some(ChannelMsg::ExtendedData { data, .. }) if self.complaints.len() < COMPLAINT_LIMIT => {
                    self.complaints.extend_from_slice(&data);
                }
                Some(ChannelMsg::Failure) => return Err(Error::invalid("the server does not run git for us").into()),
                Some(ChannelMsg::Close) | None if self.complaints.is_empty() => return Ok(0),
                Some(ChannelMsg::Close) | None => return Err(Error::from_server(&self.complaints).into()),
                Some(_) => {}
            }
        }
        (&mut self.unread).reader().read(buffer)
    }
}
