"""The dataset and the model of `yolotune demo`."""

import tempfile
from importlib.resources import files
from pathlib import Path

from yolotune.data.synthetic import make_dataset
from yolotune.domain.errors import InputError


def demo_inputs(out: Path) -> tuple[Path, Path]:
    """Made once, inside the job's folder, where the exported settings can find them later."""
    folder = out / "shapes"
    if not folder.exists():
        try:
            out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"--out: {out} cannot be written to ({error.strerror}). Use another folder.") from None
        with tempfile.TemporaryDirectory(dir=out) as scratch:
            made = Path(scratch, "shapes")
            make_dataset(made, "detect", train=160, val=64, test=96, size=64)
            (made / "pico.yaml").write_bytes(files("yolotune").joinpath("training/ultralytics/pico.yaml").read_bytes())
            made.rename(folder)
    return folder / "data.yaml", folder / "pico.yaml"
