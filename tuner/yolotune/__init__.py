"""yolotune finds the best training settings for YOLO models, and proves the gain."""
