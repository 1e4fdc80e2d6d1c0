# See docs/deploy.md. A key that is not listed here is refused.

image:
  # Required: where you pushed the image.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # The names of Secrets, for a private registry.
  pullSecrets: []

# Stops the API and Ray and leaves the store running, for a backup or a restore.
maintenance: false

# More environment for the API and Ray's pods, such as YOLOTUNE_S3_SOURCES or HTTPS_PROXY.
env: []

serviceAccount:
  # For workload identity. The accounts are NAME and NAME-head.
  annotations: {}
# For the API's and Ray's pods.
podLabels: {}

api:
  replicas: 2
  # A Secret with the key `token`: the administrator's, of 16 characters or more. By default one is generated.
  existingSecret: ""
  # The largest dataset. Checking one takes up to twice this on the node's disk.
  maxUploadGB: 100
  # Jobs that run at once. Each takes about 1 GB of the head's memory.
  maxDrivers: 6
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 4Gi}
  serviceType: ClusterIP
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

ingress:
  enabled: false
  className: ""
  host: ""
  # The Secret with the host's certificate. By default NAME-tls.
  tlsSecret: ""
  # These suit ingress-nginx. Any controller must pass large bodies and long streams unbuffered.
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "10800"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "10800"

ray:
  # An existing cluster's dashboard, as http://host:8265. With it no RayCluster is made, and existingSecret is required.
  address: ""
  # A Secret with the key `auth_token`. By default one is generated.
  existingSecret: ""
  # A worker that has been idle this long is removed.
  idleSeconds: 300
  # How long a pod that is told to terminate has for finishing its epoch and storing a checkpoint.
  graceSeconds: 180
  head:
    resources:
      requests: {cpu: "1", memory: 4Gi}
      limits: {memory: 10Gi}
    cacheGB: 100
    nodeSelector: {}
    tolerations: []
    priorityClassName: ""
  # Each group takes from workerDefaults what it does not set.
  workerGroups:
    - name: gpu
  workerDefaults:
    min: 0
    # Jobs share this many pods as if they were running, so give no more than the cluster can provide.
    max: 4
    # Of each pod.
    gpus: 1
    gpuResource: nvidia.com/gpu
    cpus: 6
    memory: 24Gi
    # /dev/shm, through which loaders pass batches. What they use of it counts as memory.
    sharedMemory: 8Gi
    # Datasets are cached on the node's disk or, with a class, on a volume that lives as long as the pod.
    cacheGB: 100
    cacheStorageClass: ""
    nodeSelector: {}
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
    priorityClassName: ""
    runtimeClassName: ""

store:
  # An existing bucket, as s3://bucket/prefix. Without it, the bundled store is installed.
  address: ""
  # Of an S3 server that is not AWS.
  endpoint: ""
  region: us-east-1
  # A Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. By default one is generated for the bundled
  # store, and an existing bucket is reached through workload identity.
  existingSecret: ""
  bundled:
    image: chrislusf/seaweedfs:4.18
    # 20Gi or more.
    size: 200Gi
    storageClass: ""
    existingClaim: ""
    resources:
      requests: {cpu: 250m, memory: 512Mi}
      limits: {memory: 4Gi}
    nodeSelector: {}
    tolerations: []
    priorityClassName: ""

library:
  # A claim that every node can mount, with the folders datasets/ and weights/. It is mounted read-only.
  existingClaim: ""

networkPolicy:
  enabled: true
  # Who else may reach Ray and the bundled store, as NetworkPolicy peers.
  extraPeers: []
