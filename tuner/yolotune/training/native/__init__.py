"""The families whose libraries bring networks but no training loop: timm, torchvision and the plain CNN.

The Hugging Face client reads these settings when it is first imported, so they are made here. This package is only
imported in processes that yolotune starts, never in the user's own.
"""

import os

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
