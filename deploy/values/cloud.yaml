# EKS, with node pools that scale from zero, a bucket reached through workload identity, and an Ingress.
serviceAccount:
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/yolotune
store:
  address: s3://example-lab/yolotune
  region: eu-west-1
env:
  - {name: YOLOTUNE_S3_SOURCES, value: "s3://example-lab/datasets"}
ingress:
  enabled: true
  className: nginx
  host: yolotune.example.org
  annotations:
    cert-manager.io/cluster-issuer: letsencrypt
api:
  maxDrivers: 16
ray:
  # A spot machine has two minutes' notice.
  graceSeconds: 110
  head:
    nodeSelector: {karpenter.sh/capacity-type: on-demand}
    resources:
      requests: {cpu: "2", memory: 12Gi}
      limits: {memory: 20Gi}
  workerDefaults:
    # A class of your own, with volumeBindingMode: WaitForFirstConsumer.
    cacheStorageClass: gp3
  workerGroups:
    - name: spot
      max: 16
      nodeSelector: {node.kubernetes.io/instance-type: g6.2xlarge, karpenter.sh/capacity-type: spot}
    - name: on-demand
      max: 2
      nodeSelector: {node.kubernetes.io/instance-type: g6.2xlarge, karpenter.sh/capacity-type: on-demand}
