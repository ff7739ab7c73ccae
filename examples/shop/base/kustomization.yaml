apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
configMapGenerator:
  - name: web
    literals:
      - PODINFO_UI_MESSAGE=Welcome to the shop
