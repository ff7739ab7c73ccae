//! What the API server answers when it refuses a request, and what each answer means.

use std::fmt;

use serde::Deserialize;

/// A failed request.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Error {
    /// The HTTP status, or 0 if there was no answer.
    pub code: u16,
    pub message: String,
    /// The fields at fault.
    pub causes: Vec<Cause>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Cause {
    pub field: String,
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    message: String,
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    causes: Vec<Cause>,
}

impl Error {
    pub(super) fn answered(code: u16, body: &[u8]) -> Self {
        let status: Status = serde_json::from_slice(body)
            .unwrap_or_else(|_| Status { message: String::from_utf8_lossy(body).trim().into(), ..Status::default() });
        let causes = status.details.causes.into_iter().filter(|cause| !cause.field.is_empty()).collect();
        Self { code, message: status.message, causes }
    }

    /// A failure that is no answer of the API server, and that a retry may cure.
    pub fn other(message: String) -> Self {
        Self { message, ..Self::default() }
    }

    pub(super) fn unanswered(error: &dyn std::error::Error) -> Self {
        let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Self::other(format!("no usable answer from the API server: {root}"))
    }

    /// The object, or one that it needs, does not exist.
    pub fn is_not_found(&self) -> bool {
        self.code == 404 && !self.is_unserved()
    }

    /// The kind is not served at this version, which says nothing about its objects.
    pub fn is_unserved(&self) -> bool {
        self.code == 404
            && (self.message.contains("page not found") || self.message.contains("could not find the requested"))
    }

    /// A precondition failed: the object is not the one, or not in the state, that the request was based on.
    pub fn is_conflict(&self) -> bool {
        self.code == 409 || self.causes.iter().any(|cause| cause.field == "metadata.uid")
    }

    /// RBAC refused the request. Admission refuses with the same status.
    pub fn lacks_rights(&self) -> bool {
        (self.code == 403 && self.message.contains("\" cannot ")) || self.is_escalation()
    }

    /// A role or a binding would grant more than the client has.
    pub fn is_escalation(&self) -> bool {
        self.code == 403 && self.message.contains("attempting to grant RBAC")
    }

    /// The object is not of its kind's schema. The API server reports most such faults as its own.
    pub fn is_malformed(&self) -> bool {
        ["failed to create typed patch object", "failed to convert new object", "error decoding"]
            .iter()
            .any(|start| self.message.starts_with(start))
            || self.is_too_large()
            || (self.code == 400 && !self.message.contains("admission webhook"))
    }

    /// Validation failed for named fields, so the same request would fail again.
    pub fn is_invalid(&self) -> bool {
        self.code == 422 && !self.causes.is_empty()
    }

    /// The API server or etcd takes no object of this size.
    pub fn is_too_large(&self) -> bool {
        let is_from_etcd = ["etcdserver: request is too large", "message larger than max"];
        self.code == 413 || (self.code == 500 && is_from_etcd.iter().any(|words| self.message.contains(words)))
    }

    /// A create or a patch has an unknown field, or one of the wrong type.
    pub fn is_undecodable(&self) -> bool {
        self.causes.iter().any(|cause| cause.field == "patch") || self.message.contains("cannot be handled as a")
    }

    /// The API server refused this object, as opposed to this client or any request just now.
    pub fn is_verdict(&self) -> bool {
        let is_refusal = self.is_denied_by_admission()
            || self.is_malformed()
            || self.code == 422
            || (self.code == 403 && !self.lacks_rights());
        is_refusal && !self.is_conflict() && !self.refuses_dry_runs()
    }

    /// An apply failed in a way in which a create or a replace of the same object need not.
    pub fn may_be_of_the_merge(&self) -> bool {
        let is_merge = self.is_invalid()
            || (self.is_malformed() && !self.is_too_large())
            || ["typed live object", "manager for existing fields"].iter().any(|words| self.message.contains(words));
        is_merge && !self.is_conflict() && !self.is_denied_by_admission() && !self.refuses_dry_runs()
    }

    /// Another Service has the port or the address, and may give it up.
    pub fn is_already_allocated(&self) -> bool {
        self.causes.iter().any(Cause::is_already_allocated)
    }

    pub fn refuses_dry_runs(&self) -> bool {
        self.message.contains("does not support dry run")
    }

    pub fn is_webhook_unreachable(&self) -> bool {
        self.message.contains("failed calling webhook")
    }

    pub fn is_denied_by_admission(&self) -> bool {
        self.message.contains("denied the request") || self.message.contains("denied request")
    }

    /// The same error without any text that could quote the object, which is how errors about a Secret are shown.
    pub(super) fn without_values(mut self) -> Self {
        if self.lacks_rights() || self.refuses_dry_runs() || matches!(self.code, 0 | 401 | 404 | 409 | 429) {
            return self;
        }
        for cause in &mut self.causes {
            cause.message =
                if cause.message.contains("is immutable") { "field is immutable" } else { "not valid" }.into();
        }
        let kept = [
            "failed to create typed patch object",
            "failed to convert new object",
            "failed calling webhook",
            "cannot be handled as a Secret",
            "etcdserver: request is too large",
        ];
        self.message = if !self.causes.is_empty() {
            self.causes.iter().map(|cause| format!("{}: {}", cause.field, cause.message)).collect::<Vec<_>>().join(", ")
        } else if let Some(summary) = kept.into_iter().find(|summary| self.message.contains(summary)) {
            format!("{summary} (the rest could quote the Secret and is withheld)")
        } else if self.is_denied_by_admission() {
            "an admission webhook or policy denied the request (its reason could quote the Secret and is withheld)"
                .into()
        } else {
            format!("refused with status {} (the reason could quote the Secret and is withheld)", self.code)
        };
        self
    }
}

impl Cause {
    pub fn is_already_allocated(&self) -> bool {
        self.message.contains("already allocated")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
