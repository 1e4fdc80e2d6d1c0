{{- if not .Values.store.address }}
{{- if .Values.store.endpoint }}
{{- fail "store.address: store.endpoint names your own S3 server, but no bucket. Give it as s3://bucket/prefix." }}
{{- end }}
{{- $name := printf "%s-store" (include "yolotune.name" .) }}
{{- $own := .Values.store.bundled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "yolotune.labels" . | nindent 4 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "yolotune.selector" (list . "store") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "yolotune.selector" (list . "store") | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- /* SeaweedFS takes a little over the default of 30. */}}
      terminationGracePeriodSeconds: 90
      {{- include "yolotune.pod" (list . $own) | nindent 6 }}
      containers:
        - name: store
          image: {{ $own.image | quote }}
          {{- include "yolotune.restricted" . | nindent 10 }}
          {{- /* Only S3 leaves loopback: the other parts serve every object to anyone. The first write makes the bucket. */}}
          command:
            - weed
            - -logtostderr=true
            - server
            - -dir=/data
            - -ip=127.0.0.1
            - -s3
            - -s3.ip.bind=0.0.0.0
            - -s3.port.iceberg=0
            - -master.telemetry=false
            - -master.volumeSizeLimitMB=1024
            - -volume.max=0
            - -volume.preStopSeconds=0
          workingDir: /data
          ports: [{name: s3, containerPort: 8333}]
          resources: {{ toJson $own.resources }}
          env:
            - {name: WEED_GRPC_CA, value: /grpc/tls.crt}
            - {name: WEED_GRPC_S3_CERT, value: /grpc/tls.crt}
            - {name: WEED_GRPC_S3_KEY, value: /grpc/tls.key}
            {{- include "yolotune.storeKeys" . | nindent 12 }}
          startupProbe: {httpGet: {path: /healthz, port: s3}, periodSeconds: 3, timeoutSeconds: 3, failureThreshold: 200}
          readinessProbe: {httpGet: {path: /healthz, port: s3}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: s3}, timeoutSeconds: 10, failureThreshold: 6}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: grpc, mountPath: /grpc, readOnly: true}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: {{ $own.existingClaim | default $name | quote }}}}
        - {name: tmp, emptyDir: {}}
        - {name: grpc, secret: {secretName: {{ $name }}-grpc}}
{{- end }}
