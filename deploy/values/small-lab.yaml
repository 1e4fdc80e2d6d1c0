# Two machines with four GPUs each, the bundled store, and a share of datasets and weights.
api:
  replicas: 1
ray:
  # The GPUs are ours in any case, and a pod that stays keeps its cache of datasets.
  idleSeconds: 3600
  workerGroups:
    - name: gpu
      max: 2
      gpus: 4
      cpus: 24
      memory: 96Gi
      sharedMemory: 32Gi
store:
  bundled:
    size: 1Ti
library:
  # Create it first, in the release's namespace: no pod that mounts it starts without it.
  existingClaim: lab-library
