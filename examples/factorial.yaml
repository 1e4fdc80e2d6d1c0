# "Logistics Hub Surveillance: Optimizing YOLOv3 Training for AI-Powered Drone Systems", at its own size.
# Give your datasets: yolotune run examples/factorial.yaml data=DATA further_data.port=OTHER
# Ultralytics' YOLOv3 has no anchors, so that factor is in factorial-anchors.yaml. For the cheap variant, add
# options.early=true.
data: VisDrone.yaml
further_data: {port: port/data.yaml}
recipe: factorial
model: yolov3.yaml
epochs: 198 # 20,000 iterations at Darknet's 64 pictures each, on VisDrone's 6,471
imgsz: 832
objective: mAP50
budget: 35 # 24 cells twice, the smaller sizes at their cost; 3 repeats a side; a further dataset up to twice as large
space:
  imgsz: {choices: [352, 416, 832]}
  box_loss: [iou, giou]
  neck: [fpn, spp]
  activation: [leaky_relu, mish]
options:
  replicates: 2
  window: [4, 15] # iterations 400 to 1,500
  window_imgsz: 416
