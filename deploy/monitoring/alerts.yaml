# Every replica reports the same gauges, hence max and min.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: yolotune
spec:
  groups:
    - name: yolotune
      rules:
        - alert: YolotuneDown
          expr: absent(up{job="yolotune"} == 1)
          for: 5m
          labels: {severity: critical}
          annotations: {summary: No replica gives metrics. The API or its store is down.}
        - alert: YolotuneRayDown
          expr: max by (namespace) (yolotune_ray_up) == 0
          for: 10m
          labels: {severity: critical}
          annotations: {summary: "The controller cannot reach Ray, so no job starts."}
        - alert: YolotuneControllerSilent
          expr: min by (namespace) (yolotune_controller_silence_seconds) > 60
          for: 2m
          labels: {severity: critical}
          annotations: {summary: No replica is acting as the controller.}
        - alert: YolotuneWorkersMissing
          expr: max by (namespace) (yolotune_gpus_in_use) > max by (namespace) (yolotune_gpus)
          for: 30m
          labels: {severity: warning}
          annotations: {summary: Jobs have asked for GPUs that have not come. Look for pending worker pods.}
        - alert: YolotuneJobsFailing
          expr: max by (namespace) (delta(yolotune_jobs{state="failed"}[1h])) >= 3
          labels: {severity: warning}
          annotations: {summary: Three or more jobs have failed within an hour.}
        - alert: YolotuneServerErrors
          expr: >-
            sum by (namespace) (rate(yolotune_request_seconds_count{status=~"5..", route=~"/v1/.*"}[5m]))
            / sum by (namespace) (rate(yolotune_request_seconds_count{route=~"/v1/.*"}[5m])) > 0.05
          for: 10m
          labels: {severity: warning}
          annotations: {summary: More than 5% of requests end in a server error.}
