{{- $controller := include "kusync.controller" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $controller }}
  {{- include "kusync.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $controller }}
  {{- include "kusync.labels" . | nindent 2 }}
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
kind: ClusterRoleBinding
metadata:
  name: {{ $controller }}
  {{- include "kusync.labels" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $controller }}}
subjects:
  - {kind: ServiceAccount, name: {{ $controller }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $controller }}
  {{- include "kusync.metadata" . | nindent 2 }}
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
  name: {{ $controller }}
  {{- include "kusync.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $controller }}}
subjects:
  - {kind: ServiceAccount, name: {{ $controller }}, namespace: {{ .Release.Namespace | quote }}}
{{- if .Values.rbac.defaultAccount }}
---
# The account of a sync in this namespace that names no other. No Pod runs as it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kusync
  {{- include "kusync.metadata" . | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "kusync.name" . }}-default-account
  {{- include "kusync.labels" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: kusync, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
{{- if .Values.rbac.aggregate }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "kusync.name" . }}-view
  {{- include "kusync.labels" . | nindent 2 }}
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
  name: {{ include "kusync.name" . }}-edit
  {{- include "kusync.labels" . | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  # A sync acts as a ServiceAccount of its namespace and reads Secrets there; `edit` and `admin` can already do both.
  # The status stays the controller's.
  - apiGroups: [kusync.dev]
    resources: [kustomizationsyncs, kustomizationsyncsets]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
