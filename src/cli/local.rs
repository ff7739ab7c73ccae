//! Whether syncs may use charts, for the controller and for the commands that build as it does.

use crate::render::Helm;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Local {
    /// Render Helm charts
    #[arg(long, value_name = "BOOL", action = clap::ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(
        default_value = "true",
        default_missing_value = "true",
        hide_possible_values = true,
        overrides_with = "enable_helm"
    )]
    enable_helm: bool,
    /// No Helm program runs.
    #[arg(long = "helm-command", hide = true)]
    _ignored: Option<String>,
}

impl Local {
    pub fn helm(&self) -> Option<Helm> {
        self.enable_helm.then_some(Helm)
    }
}
