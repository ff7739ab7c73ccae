//! Small languages as Go programs write them, which kustomize, Helm and Flux have in common.

pub mod range;
pub mod regexp;
