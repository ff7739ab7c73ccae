//! The tools to import from, and which of their objects become syncs.

use serde_json::Value;

use super::original::Identity;
use crate::api;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Tool {
    Flux,
    Argocd,
}

impl Tool {
    /// What becomes a sync or a set. The first is the kind that every install has.
    pub fn subjects(self) -> [Subject; 2] {
        match self {
            Self::Flux => [Subject::Kustomization, Subject::HelmRelease],
            Self::Argocd => [Subject::Application, Subject::ApplicationSet],
        }
    }

    pub fn subject_of(self, object: &Value) -> Option<Subject> {
        let is_kind = |subject: &Subject| object["kind"] == subject.kind().1 && Identity::of(object).is(subject.kind());
        self.subjects().into_iter().find(is_kind)
    }

    /// The domain of the tool's API groups, labels and annotations.
    pub fn domain(self) -> &'static str {
        match self {
            Self::Flux => "fluxcd.io",
            Self::Argocd => "argoproj.io",
        }
    }

    /// Whether the tool's own controllers serve this object. Argo's other projects share its API group.
    pub fn owns(self, object: &Value) -> bool {
        match self {
            Self::Flux => {
                let group = Identity::of(object).group;
                group.ends_with(self.domain()) || group == "fluxcd.controlplane.io"
            }
            Self::Argocd => self.subject_of(object).is_some() || object["kind"] == "AppProject",
        }
    }
}

/// A kind that becomes a sync or a set.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Kustomization,
    HelmRelease,
    Application,
    ApplicationSet,
}

impl Subject {
    /// Its group and kind.
    pub fn kind(self) -> (&'static str, &'static str) {
        match self {
            Self::Kustomization => api::Tool::Flux.kind(),
            Self::HelmRelease => ("helm.toolkit.fluxcd.io", "HelmRelease"),
            Self::Application => api::Tool::ArgoCd.kind(),
            Self::ApplicationSet => ("argoproj.io", "ApplicationSet"),
        }
    }
}
