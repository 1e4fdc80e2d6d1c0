apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "yolotune.name" . }}
  labels: {{- include "yolotune.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "yolotune.selector" (list . "api") | nindent 6 }}
