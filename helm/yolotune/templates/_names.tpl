{{/* KubeRay shortens long names, and we must be able to tell its head Service's. */}}
{{- define "yolotune.name" -}}
{{- $name := ternary .Release.Name (printf "%s-yolotune" .Release.Name) (contains "yolotune" .Release.Name) -}}
{{- if gt (len $name) 40 -}}
{{- fail (printf "The name %s is longer than 40 characters. Use a shorter release name." $name) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{/* Not app.kubernetes.io/name, which KubeRay sets on its pods and selects by. */}}
{{- define "yolotune.labels" -}}
app.kubernetes.io/part-of: yolotune
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Takes the root and a component. */}}
{{- define "yolotune.selector" -}}
{{ include "yolotune.labels" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "yolotune.adminSecret" -}}
{{ .Values.api.existingSecret | default (printf "%s-admin" (include "yolotune.name" .)) }}
{{- end -}}

{{- define "yolotune.raySecret" -}}
{{- if and .Values.ray.address (not .Values.ray.existingSecret) -}}
{{- fail "ray.existingSecret: an existing cluster has its own token. Name a Secret that holds it as auth_token." -}}
{{- end -}}
{{ .Values.ray.existingSecret | default (printf "%s-ray" (include "yolotune.name" .)) }}
{{- end -}}

{{/* Empty under workload identity. */}}
{{- define "yolotune.storeSecret" -}}
{{ .Values.store.existingSecret | default (ternary "" (printf "%s-store" (include "yolotune.name" .)) (ne .Values.store.address "")) }}
{{- end -}}
