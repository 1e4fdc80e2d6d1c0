{{- /* Each is generated once: an upgrade, or an install after an uninstall, finds it and keeps it. */}}
{{- $secrets := dict }}
{{- if not .Values.api.existingSecret }}
{{- $_ := set $secrets (include "yolotune.adminSecret" .) (list "token") }}
{{- end }}
{{- if not .Values.ray.existingSecret }}
{{- $_ := set $secrets (include "yolotune.raySecret" .) (list "auth_token") }}
{{- end }}
{{- if not (or .Values.store.existingSecret .Values.store.address) }}
{{- $_ := set $secrets (include "yolotune.storeSecret" .) (list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY") }}
{{- end }}
{{- range $name, $keys := $secrets }}
{{- $kept := (lookup "v1" "Secret" $.Release.Namespace $name).data | default dict }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "yolotune.labels" $ | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
data:
  {{- range $keys }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
