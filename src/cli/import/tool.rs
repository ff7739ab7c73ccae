//! The tools to import from.

use crate::api;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Tool {
    Flux,
    Argocd,
}

impl Tool {
    /// The group and kind of what becomes a sync.
    pub fn subject(self) -> (&'static str, &'static str) {
        match self {
            Self::Flux => api::Tool::Flux.kind(),
            Self::Argocd => api::Tool::ArgoCd.kind(),
        }
    }

    /// The domain of the tool's API groups, labels and annotations.
    pub fn domain(self) -> &'static str {
        match self {
            Self::Flux => "fluxcd.io",
            Self::Argocd => "argoproj.io",
        }
    }
}
