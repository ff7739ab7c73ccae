apiVersion: kusync.dev/v1alpha1
kind: KustomizationSync
metadata:
  name: kusync
  namespace: kusync-system
spec:
  source:
    url: https://example.com/team/kusync.git
  path: examples/self-managed
