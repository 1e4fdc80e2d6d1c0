"""What the engine calls for Ultralytics models."""

from yolotune.training.ultralytics.models import default_model, fetch_model, model_task
from yolotune.training.ultralytics.resolution import resolve, stock_settings
from yolotune.training.ultralytics.trainer import open_trainer

__all__ = ["default_model", "fetch_model", "model_task", "open_trainer", "resolve", "stock_settings"]
