apiVersion: kusync.dev/v1alpha1
kind: KustomizationSync
metadata:
  name: shop
  namespace: kusync-system
spec:
  source:
    url: https://example.com/team/shop.git
    ref: {branch: main}
  path: overlays/prod
  interval: 30s
