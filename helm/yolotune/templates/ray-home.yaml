{{- if not .Values.ray.address }}
# Without this file in its home, Ray's head asks cloud metadata addresses where it runs.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "yolotune.name" . }}-ray-home
  labels: {{- include "yolotune.labels" . | nindent 4 }}
data:
  ray_bootstrap_config.yaml: "{}"
{{- end }}
