//! Work and results that callers share: never across credentials or network rights.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use url::Url;

use super::location::Location;
use super::oci::Login;
use super::{Credentials, Error};
use crate::net::{Access, Deadline, Request};

/// Who asks. It is part of the key of everything that is kept, which is thus of no use to anyone with other rights.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Caller {
    pub access: Access,
    pub credentials: Credentials,
}

impl Caller {
    /// Holds for what is in the cache too, which may be from a time when the operator allowed more.
    pub fn check_host(&self, url: &Url) -> Result<(), Error> {
        let location = Location::Http(url.clone());
        let (host, port) = location.host_and_port().unwrap_or_default();
        Ok(self.access.check_host(host, port)?)
    }

    /// `request` with the certificates and the login that the caller has for its server.
    pub fn sign<'a>(&self, request: Request<'a>) -> Request<'a> {
        let url = request.url();
        let listed =
            self.credentials.docker_config().and_then(|config| config.login(url, url.path().trim_matches('/')));
        match listed {
            Some(Login::Header(header)) => self.credentials.sign(request.header("authorization", header)),
            _ => self.credentials.sign(request),
        }
    }
}

/// One value for each key, made on first use and kept while it is in use.
pub struct Slots<K, V>(Mutex<HashMap<K, (Arc<V>, Instant)>>);

impl<K: Eq + Hash, V> Slots<K, V> {
    pub fn get(&self, key: K, make: impl FnOnce() -> V) -> Arc<V> {
        let mut slots = self.0.lock();
        let (value, used) = slots.entry(key).or_insert_with(|| (Arc::new(make()), Instant::now()));
        *used = Instant::now();
        value.clone()
    }

    /// Drops the values that nobody holds and nobody has asked for in `idle`.
    pub fn tidy(&self, idle: Duration) {
        self.0.lock().retain(|_, (value, used)| Arc::strong_count(value) > 1 || used.elapsed() < idle);
    }
}

impl<K, V> Default for Slots<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

/// A question to a server that many callers ask at once, and the last answer with the time it was asked for.
pub struct Poll<T>(Mutex<Option<(Instant, T)>>);

impl<T: Clone> Poll<T> {
    /// Runs `ask`, which is given the last answer, unless another caller began to ask after this call was made. So
    /// no caller gets an answer that is older than its question.
    pub fn get(&self, deadline: Deadline, ask: impl FnOnce(Option<&T>) -> Result<T, Error>) -> Result<T, Error> {
        let arrived = Instant::now();
        let mut last = take_turn(&self.0, deadline)?;
        if let Some((began, answer)) = &*last
            && *began > arrived
        {
            return Ok(answer.clone());
        }
        let began = Instant::now();
        let answer = ask(last.as_ref().map(|(_, answer)| answer))?;
        *last = Some((began, answer.clone()));
        Ok(answer)
    }
}

impl<T> Default for Poll<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

/// Waits for a lock that is held while a server answers.
pub fn take_turn<T>(mutex: &Mutex<T>, deadline: Deadline) -> Result<MutexGuard<'_, T>, Error> {
    Ok(mutex.try_lock_for(deadline.remaining()?).ok_or_else(|| deadline.missed())?)
}
