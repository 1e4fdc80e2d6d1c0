# "Hyperparameter optimization to enhance the performance of deep learning models for the early detection of invasive
# turtles in Korea", at its own size. Give your dataset: yolotune run examples/optimizer-random.yaml data=DATA
data: turtles/data.yaml
recipe: optimizer-random
model: yolo11s.yaml # from scratch
epochs: 300
imgsz: 640
train: {batch: 16}
budget: 312 # 6 optimizers, 300 random trials, and 3 repeats a side
options:
  optimizers: [SGD, Adam, AdamW, NAdam, RAdam, RMSProp]
  trials: 300
