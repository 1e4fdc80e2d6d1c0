{{- if not .Values.store.address }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "yolotune.name" . }}-store
  labels: {{- include "yolotune.selector" (list . "store") | nindent 4 }}
spec:
  selector: {{- include "yolotune.selector" (list . "store") | nindent 4 }}
  ports: [{name: s3, port: 8333, targetPort: s3}]
{{- end }}
