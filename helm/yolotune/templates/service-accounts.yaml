{{- /* KubeRay lets the head's account scale the cluster. The other has no rights, and no token is mounted. */}}
{{- range $suffix := ternary (list "") (list "" "-head") (ne .Values.ray.address "") }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "yolotune.name" $ }}{{ $suffix }}
  labels: {{- include "yolotune.labels" $ | nindent 4 }}
  annotations: {{ toJson $.Values.serviceAccount.annotations }}
automountServiceAccountToken: {{ eq $suffix "-head" }}
{{- end }}
