apiVersion: v1
kind: Service
metadata:
  name: {{ include "yolotune.name" . }}
  labels: {{- include "yolotune.selector" (list . "api") | nindent 4 }}
spec:
  type: {{ .Values.api.serviceType }}
  selector: {{- include "yolotune.selector" (list . "api") | nindent 4 }}
  ports: [{name: http, port: 8000, targetPort: http}]
