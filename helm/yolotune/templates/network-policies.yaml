{{- range $component := list "ray" "store" }}
{{- if and $.Values.networkPolicy.enabled (not (index $.Values $component "address")) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "yolotune.name" $ }}-{{ $component }}
  labels: {{- include "yolotune.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "yolotune.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "yolotune.labels" $ | nindent 14 }}
        {{- range $.Values.networkPolicy.extraPeers }}
        - {{ toJson . }}
        {{- end }}
      {{- if eq $component "store" }}
      ports: [{port: 8333}]
      {{- end }}
{{- end }}
{{- end }}
