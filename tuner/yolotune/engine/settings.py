"""What the administrator tells a cluster's nodes, in `YOLOTUNE_*`."""

from pathlib import Path

from pydantic import PositiveFloat

from yolotune.domain.plan import Nodes
from yolotune.settings import Settings


class NodeSettings(Settings):
    node_groups: list[Nodes] = []
    """The most nodes that may join, as JSON. Ray's autoscaler tells nobody its limits."""
    hang_seconds: PositiveFloat = 900
    """The least time without an epoch's end after which a trial counts as hung."""
    library: Path | None = None
    """Its folder `weights` stands in for the downloads of published models."""
