# Generated from charts/kusync by `make generate`.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kusync-controller
  namespace: "kusync-system"
  labels:
    app.kubernetes.io/name: kusync
    app.kubernetes.io/instance: "kusync"
    app.kubernetes.io/version: "0.1.0"
---
# The account of a sync in this namespace that names no other. No Pod runs as it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kusync
  namespace: "kusync-system"
  labels:
    app.kubernetes.io/name: kusync
    app.kubernetes.io/instance: "kusync"
    app.kubernetes.io/version: "0.1.0"
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kusync-controller
  labels:
    app.kubernetes.io/name: kusync
    app.kubernetes.io/instance: "kusync"
    app.kubernetes.io/version: "0.1.0"
rules:
  # Drift is seen through one watch per kind, shared by all syncs, and git may hold any kind.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
  # A kind that is no longer served is forgotten only once its CRD is gone.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  # Members are read and written as each sync's ServiceAccount, never as the controller.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
  # A sync or a set carries its status, its ApplySet records and its finalizer.
  - apiGroups: [kusync.dev]
    resources: [kustomizationsyncs, kustomizationsyncs/status, kustomizationsyncsets, kustomizationsyncsets/status]
    verbs: [get, patch]
  # Events say what changed.
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kusync-view
  labels:
    app.kubernetes.io/name: kusync
    app.kubernetes.io/instance: "kusync"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  # Neither the spec nor the status of a sync holds a Secret's values.
  - apiGroups: [kusync.dev]
    resources: [kustomizationsyncs, kustomizationsyncs/status, kustomizationsyncsets, kustomizationsyncsets/status]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kusync-edit
  labels:
    app.kubernetes.io/name: kusync
    app.kubernetes.io/instance: "kusync"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  # A sync acts as a ServiceAccount of its namespace and reads Secrets there; `edit` and `admin` can already do both.
  # The status stays the controller's.
  - apiGroups: [kusync.dev]
    resources: [kustomizationsyncs, kustomizationsyncsets]
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kusync-controller
  labels:
    app.kubernetes.io/name: kusync
    app.kubernetes.io/instance: "kusync"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kusync-controller}
subjects:
  - {kind: ServiceAccount, name: kusync-controller, namespace: "kusync-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kusync-default-account
  labels:
    app.kubernetes.io/name: kusync
    app.kubernetes.io/instance: "kusync"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: kusync, namespace: "kusync-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kusync-controller
  namespace: "kusync-system"
  labels:
    app.kubernetes.io/name: kusync
    app.kubernetes.io/instance: "kusync"
    app.kubernetes.io/version: "0.1.0"
rules:
  # Each sync's ledger, which confirms every prune, is kept in Secrets.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, update, patch, delete]
  # Leader election.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kusync-controller
  namespace: "kusync-system"
  labels:
    app.kubernetes.io/name: kusync
    app.kubernetes.io/instance: "kusync"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kusync-controller}
subjects:
  - {kind: ServiceAccount, name: kusync-controller, namespace: "kusync-system"}
