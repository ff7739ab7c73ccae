{{- /* A template, because Helm never upgrades what is in crds/. Deleting the CRD would delete every sync. */ -}}
{{- if .Values.crd.install }}
{{- range list "files/crd.yaml" "files/set-crd.yaml" }}
{{- $crd := $.Files.Get . | fromYaml }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
