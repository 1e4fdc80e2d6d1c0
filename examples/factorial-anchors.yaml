# The factor of factorial.yaml's paper that needs a detector with anchors.
# Give your dataset: yolotune run examples/factorial-anchors.yaml data=DATA
data: VisDrone.yaml
recipe: factorial
model: torchvision:retinanet
epochs: 198
imgsz: 832
objective: mAP50
budget: 18 # 12 cells twice, the smaller sizes at their cost, and 3 repeats a side
space:
  imgsz: {choices: [352, 416, 832]}
  anchors: [stock, clustered]
  box_loss: [l1, giou]
options:
  replicates: 2
