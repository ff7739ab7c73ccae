//! The one way out: HTTP, TLS, proxies, deadlines, and the policy on which addresses may be dialled.
//!
//! A process has one [`Network`]. It hands each sync an [`Access`], which sends a [`Request`] within that sync's
//! rights and returns a [`Response`]. Every call blocks.

mod access;
mod address;
mod connections;
mod deadline;
mod error;
mod policy;
mod proxy;
mod request;
mod response;
mod tls;

pub use access::{Access, Network};
pub use deadline::Deadline;
pub use error::{Error, ErrorKind, quote, size};
pub use http::{Method, StatusCode};
pub use policy::Policy;
pub use proxy::proxy_for;
pub use request::{Request, shares_credentials};
pub use response::Response;
pub use tls::Certificates;
