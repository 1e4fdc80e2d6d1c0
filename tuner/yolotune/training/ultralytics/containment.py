"""Switches off what Ultralytics does beside training: downloads, writes near the data, loggers and summaries.

It offers no setting or method for these, so its module-level names are replaced for the length of a call.
"""

import io
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from torch.nn.parallel import DistributedDataParallel
from ultralytics.data import dataset as stock_dataset
from ultralytics.data import utils as stock_data
from ultralytics.engine import trainer as stock_trainer
from ultralytics.nn import tasks
from ultralytics.utils import SETTINGS, callbacks, downloads, nms

dict.update(SETTINGS, sync=False)  # in memory only: workers would race to write the file


def _skip(*_: object, **__: object) -> None:
    pass


def _repair_in_memory(_file: str, write: Callable[[io.BytesIO], None]) -> None:
    """Stock saves a JPEG with a bad ending again, in place. One that cannot be decoded still raises, and is dropped."""
    write(io.BytesIO())


def _wherever_it_is(parallel: DistributedDataParallel, model: Any, device_ids: object, **options: Any) -> None:
    """Stock names a GPU, which its model and batches are on already. Without that, the ranks also run on a CPU."""
    _STOCK_PARALLEL(parallel, model, **options)


_STOCK_PARALLEL = DistributedDataParallel.__init__
_REPLACEMENTS = [
    (DistributedDataParallel, "__init__", _wherever_it_is),
    (stock_data, "check_font", _skip),
    (stock_data, "_replace_image", _repair_in_memory),
    (stock_dataset, "load_dataset_cache_file", lambda _path: {}),  # it is a pickle
    (stock_dataset, "save_dataset_cache_file", lambda _prefix, _path, scan, version: scan.update(version=version)),
    (downloads, "attempt_download_asset", str),  # loading a file that it cannot find would ask GitHub for it
    (callbacks, "add_integration_callbacks", _skip),
    (tasks, "model_info", _skip),
    (stock_trainer, "print_args", _skip),
    (stock_trainer, "YAML", SimpleNamespace(save=_skip)),
    # Stock gives up on the rest of a batch when NMS is slow, so a busy machine would lower the score.
    (nms, "non_max_suppression", partial(nms.non_max_suppression, max_time_img=math.inf)),
]


@contextmanager
def contained(**trainer_names: object) -> Iterator[None]:
    """Keyword arguments replace further names in the stock trainer's module."""
    with ExitStack() as stack:
        for module, name, new in [*_REPLACEMENTS, *((stock_trainer, *item) for item in trainer_names.items())]:
            stack.enter_context(patch.object(module, name, new))
        yield
