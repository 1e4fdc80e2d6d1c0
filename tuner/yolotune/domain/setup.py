"""Everything about a job that is resolved once, before its first trial."""

from yolotune.domain.dataset import Dataset
from yolotune.domain.objective import Objective
from yolotune.domain.record import Config, Record, Split
from yolotune.domain.space import Space
from yolotune.domain.variant import Variant


class Setup(Record):
    dataset: Dataset
    epochs: int
    imgsz: int
    pretrained: bool
    objective: Objective
    space: Space
    fixed: Config
    """What every trial trains with, unless its own settings say otherwise. Holds no path and no device."""
    baseline: Config
    """The baseline's own settings: `optimizer=auto`, spelt out."""
    defaults: Config = {}
    """What the family uses for each searched setting that is not given."""
    notes: list[str] = []
    """What the user should know about how their settings were read."""
    versions: dict[str, str] = {}
    variants: list[Variant] = []
    """Every model at every image size; empty unless the job searches or limits them."""
    members: dict[str, "Setup"] = {}
    """Where the space holds models that are not all Ultralytics': each one's own setup, as if it were tuned alone."""
    further: dict[str, "Setup"] = {}
    """The same job on each of its further datasets, with that dataset's classes and baseline."""

    @property
    def scored_split(self) -> Split:
        """Where the winner and the baseline are compared."""
        return "test" if "test" in self.dataset.splits else "val"

    def arguments(self, config: Config) -> Config:
        if not self.members:
            return self.fixed | config
        model = str(config.get("model", self.baseline["model"]))
        return {"model": model} | self.members[model].fixed | config

    def variant_of(self, config: Config) -> Variant | None:
        settings = (self.baseline | config).items()
        return next((variant for variant in self.variants if variant.settings.items() <= settings), None)
