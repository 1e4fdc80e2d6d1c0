apiVersion: v2
name: yolotune
description: Finds the best training settings for YOLO models, and proves the gain.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
annotations:
  # Of the Ray in the image. KubeRay chooses its probes by it.
  rayVersion: 2.61.0
