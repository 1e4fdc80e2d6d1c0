# "Optimization of Hyperparameters in Object Detection Models Based on Fractal Loss Function", on YOLOv5.
# Give your dataset: yolotune run examples/genetic.yaml data=DATA
# Its other detectors: model=torchvision:ssd, torchvision:fasterrcnn or torchvision:retinanet.
data: animals/data.yaml
recipe: genetic
model: yolov5su.pt
epochs: 200
imgsz: 640
warm_start:
  - {lr0: 0.03, weight_decay: 0.0005, batch: 8} # where the paper starts
budget: 1006 # 50 generations of 20, and 3 repeats a side
options:
  population: 20 # the paper gives no population, generations or crossover
  generations: 50
  crossover: 0.8
  elite: 0.05
  replaced: 0.1
  breeding: 0.95
  mutation: 0.1
  loss_patience: 10
