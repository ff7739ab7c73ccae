apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop-dev
resources:
  - ../../base
  - namespace.yaml
configMapGenerator:
  - name: web
    behavior: merge
    literals:
      - PODINFO_LEVEL=debug
