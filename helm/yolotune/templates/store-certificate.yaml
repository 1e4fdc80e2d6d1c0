{{- if not .Values.store.address }}
{{- $name := printf "%s-store-grpc" (include "yolotune.name" .) }}
# Beside its S3 port SeaweedFS opens a gRPC port that can add users, and cannot be closed. With this it demands a client
# certificate that nobody has. No other pod reads it, so it may be generated afresh at any time.
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name }}
  labels: {{- include "yolotune.labels" . | nindent 4 }}
data:
  {{- with (lookup "v1" "Secret" .Release.Namespace $name).data }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  {{- $made := genCAWithKey $name 36500 (genPrivateKey "ecdsa") }}
  tls.crt: {{ $made.Cert | b64enc }}
  tls.key: {{ $made.Key | b64enc }}
  {{- end }}
{{- end }}
