apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: yolotune
spec:
  selector:
    matchLabels:
      app.kubernetes.io/part-of: yolotune
      app.kubernetes.io/component: api
  # So that `job` is yolotune, whatever the release is called.
  jobLabel: app.kubernetes.io/part-of
  endpoints:
    - port: http
      path: /metrics
      authorization:
        credentials: {name: yolotune-metrics, key: token}
