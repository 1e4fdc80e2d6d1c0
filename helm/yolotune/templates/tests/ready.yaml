{{- $name := include "yolotune.name" . }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-test
  labels: {{- include "yolotune.selector" (list . "test") | nindent 4 }}
  annotations: {helm.sh/hook: test}
spec:
  restartPolicy: Never
  serviceAccountName: {{ $name }}
  {{- include "yolotune.pod" (list . .Values.api) | nindent 2 }}
  containers:
    - name: test
      {{- include "yolotune.container" . | nindent 6 }}
      resources:
        requests: {cpu: 50m, memory: 128Mi}
        limits: {memory: 256Mi}
      env:
        - {name: YOLOTUNE_URL, value: "http://{{ $name }}.{{ .Release.Namespace }}.svc:8000"}
        - name: YOLOTUNE_TOKEN
          valueFrom: {secretKeyRef: {name: {{ include "yolotune.adminSecret" . | quote }}, key: token}}
      command:
        - python
        - -c
        - |
          import os, httpx, tenacity

          @tenacity.retry(stop=tenacity.stop_after_delay(240), wait=tenacity.wait_fixed(3), reraise=True)
          def show(path):
              headers = {"Authorization": "Bearer " + os.environ["YOLOTUNE_TOKEN"]}
              answer = httpx.get(os.environ["YOLOTUNE_URL"] + path, headers=headers, timeout=20)
              print(path, answer.text, flush=True)
              answer.raise_for_status()

          show("/readyz")
          show("/v1/cluster")
