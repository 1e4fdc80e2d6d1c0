# "Hyperparameter optimization of YOLO using differential evolution, multi-fidelity optimization, and Bayesian
# optimization", at its own size. Give your dataset: yolotune run examples/de-mfo-bo.yaml data=DATA
data: VisDrone.yaml
recipe: de-mfo-bo
model: yolo11n.pt
epochs: 800
imgsz: 640
train: {patience: 100}
objective: harmonic(precision, recall, mAP50-95)
budget: 39 # for each optimizer 55 short schedules and 16 full trainings; 3 repeats a side
space:
  lr0: {low: 1.0e-4, high: 1.0e-2, log: true}
  batch: [8, 16]
  momentum: [0.85, 0.95]
  weight_decay: {low: 1.0e-5, high: 1.0e-3, log: true}
options:
  optimizers: [SGD, Adam]
  population: 5
  generations: 10
  crossover: 0.9
  first_factor: 0.9
  last_factor: 0.4
  stall: 5
  least_gain: 1.0e-4
  short_epochs: 5
  calls: 15
  initial: 10
