//! Random strings, keys and certificates, each made once.
//!
//! A call is first answered by its position in the templates. But an upgrade of the chart moves calls about, so what
//! counts is where the value lands: the call then gets the value that was kept for that place, or else the one that
//! the cluster has there, and the chart is rendered again.

use std::collections::{HashMap, HashSet};

use helm::{HostError, Made, Request};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use template::Value;

use super::certificate::Certificate;
use super::landing::Landings;
use super::leaves::{Flat, ReadLive, digest};
use crate::render::Error;
use crate::render::host::generate;

/// All are stored in one Secret.
const MOST_CALLS: usize = 1000;
/// How many values are kept that the chart did not ask for this time, as when a feature is off for a while.
const MOST_UNUSED: usize = 64;

/// A value in the notes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kept {
    /// The file, the function, and how many such calls came before.
    call: String,
    function: String,
    /// A digest of the arguments. A value from the cluster has none until it is first used.
    args: Option<String>,
    places: Vec<String>,
    made: Made,
    /// An authority whose certificate came from the cluster, where its key is not. It can sign nothing more.
    lacks_key: bool,
}

#[derive(Clone)]
struct Slot {
    kept: Kept,
    origin: Origin,
    /// The call that made the authority which signed this certificate.
    issuer: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// With its position in the notes.
    Stored(usize),
    Live,
    Fresh,
}

/// Answers the calls of all renders of one build.
#[derive(Clone, Default)]
pub struct Maker {
    stored: Vec<Kept>,
    /// The stored values that have found their place.
    claimed: HashSet<usize>,
    slots: HashMap<String, Slot>,
    /// The calls whose place has been looked at.
    settled: HashSet<String>,
    /// The calls of the last render, in order.
    calls: Vec<String>,
    counts: HashMap<String, usize>,
    /// The last render used an authority that has been given up since.
    is_spoilt: bool,
}

/// Whether a value is kept even if the arguments change. A longer password would lock its users out like any other.
fn is_free(function: &str) -> bool {
    function == "uuidv4" || (function.starts_with("rand") && function != "randInt")
}

impl Kept {
    pub fn renewal(&self) -> Option<Timestamp> {
        let Made::Certificate { cert, .. } = &self.made else { return None };
        Some(Certificate::read(cert)?.renewal)
    }

    /// What may land in an object. The first part says where the value is.
    fn parts(&self) -> Vec<&str> {
        match &self.made {
            Made::Text(text) => vec![text.trim_end_matches('\n')],
            Made::Certificate { cert, key, .. } => vec![cert.trim_end(), key.trim_end()],
            Made::Int(_) | Made::Time(_) => Vec::new(),
        }
    }

    fn places_in(&self, landings: &Landings) -> Vec<String> {
        self.parts().first().map_or_else(Vec::new, |part| landings.places(part))
    }

    /// What must not be shown. Short texts are mostly parts of names.
    pub fn secret(&self) -> Option<&str> {
        self.parts().pop().filter(|part| part.len() >= 8)
    }

    fn can_stand_for(&self, other: &Self) -> bool {
        self.function == other.function || (is_free(&self.function) && is_free(&other.function))
    }

    fn answers(&self, request: &Request, args: &str) -> bool {
        let text = |index: usize| request.args.get(index).and_then(Value::as_str).unwrap_or_default();
        let hashes = |password: &str, hash: &str| bcrypt::verify(password, hash).unwrap_or(false);
        match (&self.args, request.function, &self.made) {
            _ if is_free(request.function) => true,
            (Some(own), ..) => own == args,
            (None, "bcrypt", Made::Text(hash)) => hashes(text(0), hash),
            (None, "htpasswd", Made::Text(line)) => {
                line.split_once(':').is_some_and(|(user, hash)| user == text(0) && hashes(text(1), hash))
            }
            (None, function, _) => function != "encryptAES",
        }
    }

    /// The same with what the cluster has in its place, if that is of the same sort.
    fn recovered(&self, landings: &Landings, read_live: ReadLive, now: Timestamp) -> Result<Option<Self>, Error> {
        let live = |text: &str| -> Result<_, Error> {
            let bare = text.trim_end_matches('\n');
            Ok(landings.live_value(bare, read_live)?.map(|found| found + &text[bare.len()..]))
        };
        let mut lacks_key = false;
        let made = match &self.made {
            Made::Text(text) if text.starts_with("-----") => {
                live(text)?.filter(|found| found.lines().next() == text.lines().next()).map(Made::Text)
            }
            Made::Text(text) => live(text)?.map(Made::Text),
            Made::Certificate { cert, key, .. } => {
                lacks_key = landings.places(key.trim_end()).is_empty();
                let key = if lacks_key { Some(key.clone()) } else { live(key)? };
                live(cert)?.zip(key).and_then(|(found, key)| {
                    let (theirs, ours) = (Certificate::read(&found)?, Certificate::read(cert)?);
                    let is_good = theirs.names == ours.names && theirs.renewal > now;
                    is_good.then_some(Made::Certificate { cert: found, key, expires: theirs.expires })
                })
            }
            Made::Int(_) | Made::Time(_) => None,
        };
        Ok(made.map(|made| Self { made, args: None, lacks_key, ..self.clone() }))
    }
}

impl Maker {
    pub fn new(stored: Vec<Kept>) -> Self {
        let slot = |(position, kept): (usize, &Kept)| {
            (kept.call.clone(), Slot { kept: kept.clone(), origin: Origin::Stored(position), issuer: None })
        };
        Self { slots: stored.iter().enumerate().map(slot).collect(), stored, ..Self::default() }
    }

    pub fn begin_render(&mut self) {
        self.calls.clear();
        self.counts.clear();
    }

    pub fn was_asked(&self) -> bool {
        !self.calls.is_empty()
    }

    pub fn calls(&self) -> String {
        digest(&self.calls)
    }

    pub fn make_up(&mut self, request: &Request) -> Result<Made, HostError> {
        if self.calls.len() >= MOST_CALLS {
            return Err(format!("a release can keep no more than {MOST_CALLS} random values").into());
        }
        let args = digest_of_args(request)?;
        let site =
            format!("{} {} {}", request.file, request.function, if is_free(request.function) { &args } else { "" });
        let count = self.counts.entry(site.clone()).and_modify(|count| *count += 1).or_default();
        let call = format!("{site} {count}");
        let issuer = self.issuer_in(request.args);
        self.calls.push(call.clone());
        if let Some(slot) = self.slots.get_mut(&call).filter(|slot| slot.kept.answers(request, &args)) {
            slot.kept.args = Some(args);
            slot.issuer = issuer;
            return Ok(slot.kept.made.clone());
        }
        if let Some(issuer) = issuer.as_ref().filter(|issuer| self.slots[*issuer].kept.lacks_key) {
            self.slots.remove(issuer);
            self.settled.insert(issuer.clone());
            self.is_spoilt = true;
        }
        let made = generate(request)?;
        let function = request.function.into();
        let kept = Kept {
            call: call.clone(),
            function,
            args: Some(args),
            places: vec![],
            made: made.clone(),
            lacks_key: false,
        };
        self.slots.insert(call, Slot { kept, origin: Origin::Fresh, issuer });
        Ok(made)
    }

    fn issuer_in(&self, args: &[Value]) -> Option<String> {
        let given = args.iter().find_map(|arg| if let Value::Object(it) = arg { it.field("Cert") } else { None })?;
        let is_given =
            |kept: &&Kept| matches!(&kept.made, Made::Certificate { cert, .. } if given.as_str() == Some(cert));
        Some(self.used().find(is_given)?.call.clone())
    }

    /// The values of the last render.
    pub fn used(&self) -> impl Iterator<Item = &Kept> {
        self.calls.iter().filter_map(|call| Some(&self.slots.get(call)?.kept))
    }

    /// Gives each call of the last render the value of its place. Returns whether another render is needed.
    pub fn settle(&mut self, objects: &[Flat], read_live: ReadLive, now: Timestamp) -> Result<bool, Error> {
        let landings = Landings::find(objects, &self.used().flat_map(Kept::parts).collect::<Vec<_>>());
        let mut has_changed = std::mem::take(&mut self.is_spoilt);
        let mut strangers = Vec::new();
        for call in self.calls.clone() {
            let Some(slot) = self.slots.get_mut(&call) else { continue };
            slot.kept.places = slot.kept.places_in(&landings);
            if !self.settled.insert(call.clone()) {
                continue;
            }
            let belongs = |(position, stored): &(usize, &Kept)| {
                !self.claimed.contains(position)
                    && stored.can_stand_for(&slot.kept)
                    && stored.places.iter().any(|place| slot.kept.places.contains(place))
            };
            let Some((position, stored)) = self.stored.iter().enumerate().find(belongs) else {
                strangers.push(call);
                continue;
            };
            self.claimed.insert(position);
            has_changed |= stored.made != slot.kept.made;
            slot.kept = Kept { call, places: std::mem::take(&mut slot.kept.places), ..stored.clone() };
            slot.origin = Origin::Stored(position);
        }
        for call in strangers {
            has_changed |= self.settle_stranger(&call, &landings, read_live, now)?;
        }
        Ok(has_changed)
    }

    /// For a call that lands where no stored value did. Returns whether its value changes.
    fn settle_stranger(
        &mut self,
        call: &str,
        landings: &Landings,
        read_live: ReadLive,
        now: Timestamp,
    ) -> Result<bool, Error> {
        let slot = &self.slots[call];
        // Those who are given a new authority would not trust the old certificate.
        let issuer = slot.issuer.as_ref().map(|issuer| self.slots.get(issuer));
        let is_new = |issuer: &Slot| issuer.origin == Origin::Fresh && !issuer.kept.places.is_empty();
        let may_recover = issuer.is_none_or(|issuer| issuer.is_some_and(|issuer| !is_new(issuer)));
        let recovered = if may_recover { slot.kept.recovered(landings, read_live, now)? } else { None };
        match (recovered, slot.origin) {
            (Some(kept), _) if kept.made == slot.kept.made => return Ok(false),
            (Some(kept), _) => self.slots.insert(call.into(), Slot { kept, origin: Origin::Live, issuer: None }),
            (None, Origin::Stored(position)) if self.claimed.contains(&position) => self.slots.remove(call),
            (None, _) => return Ok(false),
        };
        Ok(true)
    }

    /// One that answers with other values where it is not known what became of them, if there are any such. Those
    /// were hashed, cut or otherwise changed on their way into the objects, or not used at all. Keys and
    /// certificates stay, since all that they have signed would change with them.
    pub fn with_other_unplaced(&self) -> Option<Self> {
        let is_unplaced = |kept: &&Kept| kept.places.is_empty() && !kept.function.starts_with("gen");
        let mut other = self.clone();
        self.used().filter(is_unplaced).for_each(|kept| _ = other.slots.remove(&kept.call));
        (other.slots.len() < self.slots.len()).then_some(other)
    }

    /// What to store.
    pub fn kept(&self) -> Vec<Kept> {
        let is_unused = |stored: &&Kept| self.used().all(|used| used.call != stored.call && used.made != stored.made);
        let unused = self.stored.iter().filter(is_unused).take(MOST_UNUSED);
        // Meanwhile the place may get another value, which then counts.
        self.used().cloned().chain(unused.map(|stored| Kept { places: Vec::new(), ..stored.clone() })).collect()
    }
}

fn digest_of_args(request: &Request) -> Result<String, HostError> {
    // What is shuffled is itself random, as a rule, and may come from another call after an upgrade.
    if let ("shuffle", [Value::String(text)]) = (request.function, request.args) {
        return Ok(text.len().to_string());
    }
    Ok(digest(request.args.iter().map(template::convert::to_json).collect::<Result<Vec<_>, _>>()?))
}
