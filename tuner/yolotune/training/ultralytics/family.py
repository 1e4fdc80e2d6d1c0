"""What the engine calls for Ultralytics models."""

from yolotune.domain.record import Config
from yolotune.domain.setup import Setup
from yolotune.domain.usage import Usage
from yolotune.training.protocol import Export
from yolotune.training.ultralytics.models import default_model, fetch_model, model_task
from yolotune.training.ultralytics.resolution import resolve, stock_settings
from yolotune.training.ultralytics.trainer import open_trainer

__all__ = ["default_model", "export", "fetch_model", "model_task", "open_trainer", "resolve", "stock_settings"]


def export(setup: Setup, config: Config, *, model: str, data: str) -> Export:
    return Export(stock_settings(setup, config, model=model, data=data), Usage().train, Usage().use)
