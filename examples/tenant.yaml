# A team that syncs into its own namespace, and can touch nothing else.
apiVersion: v1
kind: Namespace
metadata:
  name: team-a
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kusync
  namespace: team-a
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kusync
  namespace: team-a
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
subjects:
  - {kind: ServiceAccount, name: kusync, namespace: team-a}
---
apiVersion: kusync.dev/v1alpha1
kind: KustomizationSync
metadata:
  name: shop
  namespace: team-a
spec:
  source:
    url: https://example.com/team/shop.git
  path: base
  targetNamespace: team-a
