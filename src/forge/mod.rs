//! The APIs of the servers that host repositories: GitHub, GitLab and Gitea. Every call blocks.

mod endpoint;
mod pulls;
mod server;

pub use pulls::PullRequest;
pub use server::Forge;
