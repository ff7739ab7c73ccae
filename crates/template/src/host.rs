//! What the caller supplies: further functions, randomness and the clock.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Run, Value};

pub trait Host {
    /// Runs one of the functions that were declared to [`Templates::new`](crate::Templates::new). The arguments
    /// already fit its signature.
    fn call(&self, _run: &mut Run, function: &'static str, _args: &[Value]) -> Result<Value> {
        Err(Error::new(format!("{function} is not available here")))
    }

    /// Answers every call that makes something up: `rand*`, `uuidv4`, `shuffle`, `bcrypt`, `htpasswd`, `encryptAES`,
    /// `gen*` and `now`. Return what an earlier call gave, or else [`Request::generate`].
    fn make_up(&self, request: &Request) -> Result<Made> {
        Err(Error::new(format!("{} is not available here, because its result changes every time", request.function)))
    }

    /// Whether `derivePassword`, which is slow and makes nothing up, may give a worthless result at once, as
    /// [`Request::stand_in`] does.
    fn accepts_stand_in(&self) -> bool {
        false
    }
}

/// A function's name and Go parameters.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    pub name: &'static str,
    pub params: &'static [Param],
    /// The type of any further arguments.
    pub rest: Option<Param>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Param {
    /// `interface{}`
    Any,
    Bool,
    Int,
    Int64,
    /// `uint32`, which arrives as [`Value::Uint64`].
    Uint32,
    Float,
    String,
    /// `map[string]interface{}`
    Map,
    /// `[]interface{}`
    List,
    /// An [`Object`](crate::Object) with this type name.
    Object(&'static str),
}

/// A call that makes something up.
pub struct Request<'a> {
    pub function: &'static str,
    pub args: &'a [Value],
    /// The file and the line of the call.
    pub file: &'a str,
    pub line: usize,
    pub(crate) generator: &'a dyn Fn([u8; 32], Timestamp) -> Result<Made>,
}

impl Request<'_> {
    /// A new result. It depends on nothing but the call, `seed` and `now`, so the seed must be secret and new.
    pub fn generate(&self, seed: [u8; 32], now: Timestamp) -> Result<Made> {
        (self.generator)(seed, now)
    }

    /// For a call that is slow to answer, such as `genCA` or `bcrypt`: a worthless result that is there at once, and
    /// counts as many steps. A trial run with these shows whether the templates would stay within their limits.
    pub fn stand_in(&self) -> Option<Result<Made>> {
        crate::functions::stand_in(self.function, self.args)
    }
}

/// Something made up, in a form that can be stored.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Made {
    Text(String),
    Int(i64),
    Time(Timestamp),
    Certificate { cert: String, key: String, expires: Timestamp },
}
