{{/* The worker groups with their defaults filled in, as a JSON list. */}}
{{- define "yolotune.workerGroups" -}}
{{- $groups := dict -}}
{{- range .Values.ray.workerGroups -}}
{{- $group := deepCopy $.Values.ray.workerDefaults -}}
{{- range $key, $value := . }}{{ $_ := set $group $key $value }}{{ end -}}
{{- if hasKey $groups .name }}{{ fail (printf "ray.workerGroups: two are named %s. Rename one." .name) }}{{ end -}}
{{- if gt (int $group.min) (int $group.max) -}}
{{- fail (printf "ray.workerGroups: %s has min %v above max %v. Raise max." .name $group.min $group.max) -}}
{{- end -}}
{{- $_ := set $groups .name $group -}}
{{- end -}}
{{- $ordered := list -}}
{{- range $groups }}{{ $ordered = append $ordered . }}{{ end -}}
{{- toJson $ordered -}}
{{- end -}}

{{/* Takes the root and the pod's values. On SIGTERM `ray start` drains its node, and trials there pause. */}}
{{- define "yolotune.rayEnv" -}}
{{- $root := first . -}}
- {name: RAY_USAGE_STATS_ENABLED, value: "0"}
- {name: RAY_USAGE_STATS_REPORT_URL, value: disabled}
- {name: RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S, value: "{{ sub $root.Values.ray.graceSeconds 10 }}"}
- {name: YOLOTUNE_CACHE_GB, value: "{{ int (last .).cacheGB }}"}
{{ include "yolotune.env" $root }}
{{- end -}}

{{- define "yolotune.headGroup" -}}
{{- $name := include "yolotune.name" . -}}
{{- $reach := list -}}
{{- range include "yolotune.workerGroups" . | fromJsonArray -}}
{{- $reach = append $reach (dict "cpus" .cpus "gpus" .gpus "count" .max) -}}
{{- end -}}
{{- /* Checkpoints go through the store, so Ray's object store stays nearly empty. */ -}}
rayStartParams: {num-cpus: "0", num-gpus: "0", object-store-memory: "200000000"}
template:
  metadata:
    labels: {{- include "yolotune.podLabels" (list . "ray") | nindent 6 }}
    annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false", karpenter.sh/do-not-disrupt: "true"}
  spec:
    serviceAccountName: {{ $name }}-head
    {{- /* It outlasts workers that end with it, to record their checkpoints. */}}
    terminationGracePeriodSeconds: {{ int .Values.ray.graceSeconds }}
    {{- include "yolotune.pod" (list . .Values.ray.head) | nindent 4 }}
    containers:
      - name: ray-head
        {{- include "yolotune.container" . | nindent 8 }}
        resources: {{ toJson .Values.ray.head.resources }}
        ports:
          - {name: gcs-server, containerPort: 6379}
          - {name: dashboard, containerPort: 8265}
        env:
          - {name: HOME, value: /home/yolotune}
          - {name: YOLOTUNE_NODE_GROUPS, value: {{ toJson $reach | quote }}}
          {{- include "yolotune.rayEnv" (list . .Values.ray.head) | nindent 10 }}
        volumeMounts:
          - {name: home, mountPath: /home/yolotune, readOnly: true}
          {{- include "yolotune.mounts" . | nindent 10 }}
    volumes:
      - {name: home, configMap: {name: {{ $name }}-ray-home}}
      {{- include "yolotune.volumes" (list . .Values.ray.head) | nindent 6 }}
{{- end -}}

{{/* Takes the root and the group. */}}
{{- define "yolotune.workerGroup" -}}
{{- $root := first . -}}
{{- $group := last . -}}
groupName: {{ $group.name | quote }}
minReplicas: {{ int $group.min }}
maxReplicas: {{ int $group.max }}
{{- /* KubeRay counts GPUs only under the resource names that it knows. */}}
rayStartParams: {num-cpus: "{{ $group.cpus }}", num-gpus: "{{ $group.gpus }}", object-store-memory: "200000000"}
template:
  metadata:
    labels: {{- include "yolotune.podLabels" (list $root "ray") | nindent 6 }}
  spec:
    serviceAccountName: {{ include "yolotune.name" $root }}
    terminationGracePeriodSeconds: {{ int $root.Values.ray.graceSeconds }}
    {{- include "yolotune.pod" . | nindent 4 }}
    containers:
      - name: ray-worker
        {{- include "yolotune.container" $root | nindent 8 }}
        resources:
          requests: {cpu: "{{ $group.cpus }}", memory: {{ $group.memory }}}
          limits:
            memory: {{ $group.memory }}
            {{- if $group.gpus }}
            {{ $group.gpuResource | quote }}: {{ $group.gpus }}
            {{- end }}
        env: {{- include "yolotune.rayEnv" . | nindent 10 }}
        volumeMounts:
          - {name: shared-memory, mountPath: /dev/shm}
          {{- include "yolotune.mounts" $root | nindent 10 }}
    volumes:
      - {name: shared-memory, emptyDir: {medium: Memory, sizeLimit: {{ $group.sharedMemory }}}}
      {{- include "yolotune.volumes" . | nindent 6 }}
{{- end -}}
