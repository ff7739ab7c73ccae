apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop
resources:
  - ../../base
  - namespace.yaml
  - network-policy.yaml
components:
  - ../../components/highly-available
images:
  - name: ghcr.io/stefanprodan/podinfo
    newTag: 6.9.0
