# "Evaluating Transfer Learning in Deep Learning Models for Classification on a Custom Wildlife Dataset", at its own
# size. Give your class folders: yolotune run examples/compare-models.yaml data=DATA
# The recipe adds the frozen backbone, the 128-unit head, the padding, the augmentation and the cut on a plateau.
data: wildlife
recipe: compare-models
model: yolov8n-cls.pt # the baseline
epochs: 100
imgsz: 400 # rounded up to 416 for Ultralytics
objective: top1
budget: 22 # 8 models with 2 optimizers, and 3 repeats a side
space:
  model:
    - timm:densenet169
    - timm:densenet201
    - timm:resnetv2_101
    - timm:resnet152 # timm publishes no weights for ResNet152V2
    - timm:vgg16
    - timm:vgg19
    - cnn:plain
    - yolov8n-cls.pt
train: {batch: 32}
options:
  optimizers: [Adam, AdamW]
