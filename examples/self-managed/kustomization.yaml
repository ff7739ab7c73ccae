# kusync syncs its own install, so a commit that changes the tag below upgrades it. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../deploy
  - sync.yaml
images:
  - name: kusync
    newName: registry.example.com/kusync
    newTag: 0.1.0
# A commit that drops part of the install must not take the controller with it.
commonAnnotations:
  kusync.dev/prune: disabled
