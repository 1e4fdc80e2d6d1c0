{{- $name := include "yolotune.name" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "yolotune.labels" . | nindent 4 }}
spec:
  replicas: {{ ternary 0 .Values.api.replicas .Values.maintenance }}
  selector:
    matchLabels: {{- include "yolotune.selector" (list . "api") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "yolotune.podLabels" (list . "api") | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "yolotune.pod" (list . .Values.api) | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "yolotune.selector" (list . "api") | nindent 14 }}
      containers:
        - name: api
          {{- include "yolotune.container" . | nindent 10 }}
          command: [yolotune, serve, --host, 0.0.0.0, --port, "8000"]
          ports: [{name: http, containerPort: 8000}]
          resources: {{ toJson .Values.api.resources }}
          env:
            - {name: YOLOTUNE_STORE, value: {{ .Values.store.address | default "s3://yolotune/service" | quote }}}
            - name: YOLOTUNE_RAY_ADDRESS
              value: {{ .Values.ray.address | default (printf "http://%s-head-svc.%s.svc:8265" $name .Release.Namespace) | quote }}
            - {name: YOLOTUNE_MAX_UPLOAD_GB, value: "{{ int .Values.api.maxUploadGB }}"}
            - {name: YOLOTUNE_MAX_DRIVERS, value: "{{ int .Values.api.maxDrivers }}"}
            - name: YOLOTUNE_TOKEN
              valueFrom: {secretKeyRef: {name: {{ include "yolotune.adminSecret" . | quote }}, key: token}}
            - {name: RAY_AUTH_MODE, value: token}
            - name: RAY_AUTH_TOKEN
              valueFrom: {secretKeyRef: {name: {{ include "yolotune.raySecret" . | quote }}, key: auth_token}}
            {{- include "yolotune.env" . | nindent 12 }}
          {{- /* Not /readyz: while Ray is away every replica would leave the Service, though each still takes jobs. */}}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 3, timeoutSeconds: 3, failureThreshold: 60}
          readinessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          volumeMounts: {{- include "yolotune.mounts" . | nindent 12 }}
      volumes: {{- include "yolotune.volumes" (list . .Values.api) | nindent 8 }}
