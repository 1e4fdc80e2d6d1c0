{{- define "yolotune.restricted" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{/* Takes the root and a component. */}}
{{- define "yolotune.podLabels" -}}
{{ merge (include "yolotune.selector" . | fromYaml) (first .).Values.podLabels | toYaml }}
{{- end -}}

{{/* Takes the root and the values that say where the pod runs. */}}
{{- define "yolotune.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with (first .).Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick (last .) "nodeSelector" "tolerations" "priorityClassName" "runtimeClassName" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "yolotune.container" -}}
{{- $image := .Values.image -}}
image: "{{ required "image.repository: there is no public image. Build and push one with `make image`, and give its name." $image.repository }}:{{ $image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ $image.pullPolicy }}
{{ include "yolotune.restricted" . }}
{{- end -}}

{{- define "yolotune.storeKeys" -}}
{{- with $secret := include "yolotune.storeSecret" . }}
{{- range list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
- name: {{ . }}
  valueFrom: {secretKeyRef: {name: {{ $secret | quote }}, key: {{ . }}}}
{{- end }}
{{- end }}
{{- end -}}

{{/* What the API and Ray's pods share. Ray is never sent credentials, so each has its own. */}}
{{- define "yolotune.env" -}}
- {name: YOLOTUNE_CACHE, value: /cache/yolotune}
- {name: AWS_DEFAULT_REGION, value: {{ .Values.store.region | quote }}}
{{- with ternary .Values.store.endpoint (printf "http://%s-store.%s.svc:8333" (include "yolotune.name" .) .Release.Namespace) (ne .Values.store.address "") }}
- {name: AWS_ENDPOINT_URL, value: {{ . | quote }}}
{{- end }}
{{- include "yolotune.storeKeys" . }}
{{- if .Values.library.existingClaim }}
- {name: YOLOTUNE_LIBRARY, value: /library}
{{- end }}
{{- range .Values.env }}
- {{ toJson . }}
{{- end }}
{{- end -}}

{{- define "yolotune.mounts" -}}
- {name: tmp, mountPath: /tmp}
- {name: cache, mountPath: /cache}
{{- if .Values.library.existingClaim }}
- {name: library, mountPath: /library, readOnly: true}
{{- end }}
{{- end -}}

{{/* Takes the root and the pod's values. The cache keeps what is in use even above its bound, hence twice the room. */}}
{{- define "yolotune.volumes" -}}
{{- $own := last . -}}
- {name: tmp, emptyDir: {}}
- name: cache
  {{- if $own.cacheStorageClass }}
  ephemeral:
    volumeClaimTemplate:
      spec:
        accessModes: [ReadWriteOnce]
        storageClassName: {{ $own.cacheStorageClass | quote }}
        resources: {requests: {storage: {{ mul 2 $own.cacheGB }}G}}
  {{- else }}
  emptyDir: {}
  {{- end }}
{{- with (first .).Values.library.existingClaim }}
- name: library
  persistentVolumeClaim: {claimName: {{ . | quote }}, readOnly: true}
{{- end }}
{{- end -}}
