//! `spec.cluster`: where the members go.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::SecretRef;

/// Another cluster than the controller's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RemoteCluster {
    /// A Secret with a kubeconfig under the key `value` or `value.yaml`, or an Argo CD cluster Secret. Members are written as the user that it names.
    pub secret_ref: SecretRef,
}
