//! TLS for one server: the system's authorities, its own `ca.crt`, and its client certificate.
//!
//! ureq's own TLS takes either the system's roots or a list, and cannot trust a self-signed server.

use std::fmt;
use std::io::{self, Read, Write};
use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, SignatureScheme, StreamOwned};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport, TransportAdapter,
};

use super::Error;

/// What a Secret gives for TLS, in PEM.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Certificates {
    /// Trusted besides the system's authorities.
    pub authority: Option<String>,
    /// A client certificate and its key.
    pub client: Option<(String, String)>,
}

/// The link in ureq's chain of connectors that wraps a connection in TLS.
pub struct Tls {
    certificates: Certificates,
    /// Made on first use, since plain HTTP should not pay for loading the system's roots.
    config: OnceLock<Result<Arc<ClientConfig>, Error>>,
}

impl Tls {
    pub fn new(certificates: &Certificates) -> Self {
        Self { certificates: certificates.clone(), config: OnceLock::new() }
    }

    fn client(&self, host: &str) -> Result<ClientConnection, Error> {
        let config = self.config.get_or_init(|| configure(&self.certificates).map(Arc::new)).clone()?;
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned());
        let name = name.map_err(|_| Error::invalid("the host's name cannot be checked against a certificate"))?;
        ClientConnection::new(config, name).map_err(|error| explain(&error))
    }
}

impl<In: Transport> Connector<In> for Tls {
    type Out = Box<dyn Transport>;

    fn connect(&self, details: &ConnectionDetails, plain: Option<In>) -> Result<Option<Self::Out>, ureq::Error> {
        let plain = match plain.map(Transport::boxed) {
            Some(plain) if details.needs_tls() => plain,
            other => return Ok(other),
        };
        let client = self.client(details.uri.host().unwrap_or_default()).map_err(io::Error::from)?;
        let mut stream = StreamOwned::new(client, TransportAdapter::new(plain, details.current_time.clone()));
        stream.sock.set_timeout(details.timeout);
        stream.conn.complete_io(&mut stream.sock)?;
        let buffers = LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
        Ok(Some(Box::new(Encrypted { stream, buffers })))
    }
}

struct Encrypted {
    stream: StreamOwned<ClientConnection, TransportAdapter>,
    buffers: LazyBuffers,
}

impl Transport for Encrypted {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        self.stream.write_all(self.buffers.output().get(..amount).unwrap_or_default())?;
        Ok(self.stream.flush()?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        let received = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(received);
        Ok(received != 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Tls")
    }
}

impl fmt::Debug for Encrypted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Encrypted")
    }
}

fn configure(certificates: &Certificates) -> Result<ClientConfig, Error> {
    #[expect(deprecated, reason = "ring is the provider that the crate links")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let own = certificates.authority.as_deref().map(|pem| parse("ca.crt", pem)).transpose()?.unwrap_or_default();
    let chains = rustls_platform_verifier::Verifier::new_with_extra_roots(own.clone(), provider.clone())
        .map_err(|cause| Error::invalid(format!("cannot load the certificate authorities: {cause}; check ca.crt")))?;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| explain(&error))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { chains, own }));
    let Some((chain, key)) = &certificates.client else {
        return Ok(builder.with_no_client_auth());
    };
    let unusable = || Error::invalid("the Secret's tls.key is not the PEM private key of its tls.crt");
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| unusable())?;
    builder.with_client_auth_cert(parse("tls.crt", chain)?, key).map_err(|_| unusable())
}

fn parse(key: &str, pem: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
    let certificates = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>().ok();
    let certificates = certificates.filter(|certificates| !certificates.is_empty());
    certificates.ok_or_else(|| Error::invalid(format!("the Secret's {key} is not a list of PEM certificates")))
}

/// The platform's checks, except that a certificate in `ca.crt` may also be the server's own.
#[derive(Debug)]
struct Verifier {
    chains: rustls_platform_verifier::Verifier,
    own: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.chains.verify_server_cert(leaf, intermediates, name, ocsp, now) {
            // `openssl req -x509` marks a self-signed certificate as an authority, which webpki refuses in a server.
            // It checks the dates before that, and they have errors of their own.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_) | CertificateError::UnknownIssuer))
                if self.own.contains(leaf) =>
            {
                rustls::client::verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

pub fn explain(error: &rustls::Error) -> Error {
    match error {
        rustls::Error::InvalidCertificate(
            cause @ (CertificateError::UnknownIssuer | CertificateError::BadSignature | CertificateError::Other(_)),
        ) => Error::authentication(format!(
            "the server's certificate is not trusted ({cause}); put its authority in the Secret's ca.crt"
        )),
        rustls::Error::InvalidCertificate(cause) => {
            Error::authentication(format!("the server's certificate is not valid: {cause}"))
        }
        rustls::Error::AlertReceived(rustls::AlertDescription::CertificateRequired) => {
            Error::authentication("the server wants a client certificate; put tls.crt and tls.key in the Secret")
        }
        other => Error::network(format!("TLS failed: {other}")),
    }
}
