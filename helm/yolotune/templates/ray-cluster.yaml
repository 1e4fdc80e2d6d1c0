{{- if not .Values.ray.address }}
{{- $name := include "yolotune.name" . }}
{{- /* The autoscaler owns `replicas`, so an upgrade keeps what it has set. */}}
{{- $running := dict }}
{{- if .Release.IsUpgrade }}
{{- if .Capabilities.APIVersions.Has "ray.io/v1/RayCluster" }}
{{- range dig "spec" "workerGroupSpecs" list (lookup "ray.io/v1" "RayCluster" .Release.Namespace $name) }}
{{- $_ := set $running .groupName .replicas }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: {{ $name }}
  labels: {{- include "yolotune.labels" . | nindent 4 }}
spec:
  rayVersion: {{ .Chart.Annotations.rayVersion | quote }}
  suspend: {{ .Values.maintenance }}
  {{- /* Otherwise KubeRay leaves running pods on the old image. */}}
  upgradeStrategy: {type: Recreate}
  authOptions: {mode: token, secretName: {{ include "yolotune.raySecret" . | quote }}}
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: {{ int .Values.ray.idleSeconds }}
    {{- include "yolotune.container" . | nindent 4 }}
    volumeMounts: [{name: tmp, mountPath: /tmp}]
  headGroupSpec: {{- include "yolotune.headGroup" . | nindent 4 }}
  workerGroupSpecs:
    {{- range include "yolotune.workerGroups" . | fromJsonArray }}
    - replicas: {{ get $running .name | default 0 | max .min | min .max }}
      {{- include "yolotune.workerGroup" (list $ .) | nindent 6 }}
    {{- end }}
{{- end }}
