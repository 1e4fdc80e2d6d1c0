import pickle
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml

from tests.models import HEADS, tiny_model
from yolotune.data.synthetic import make_dataset
from yolotune.domain.errors import InputError
from yolotune_server.service.model_files import check_model_file

SAVING = """
import shutil, sys, ultralytics
ultralytics.settings.update(mlflow=False, tensorboard=False)
for name in sys.argv[1:]:
    ultralytics.YOLO(name).save(name + ".pt")
for name, data in {}.items():
    model = ultralytics.YOLO(name)
    model.add_callback("on_model_save", lambda run: shutil.copy(run.last, run.wdir / "with-optimizer.pt"))
    model.train(data=data, epochs=1, imgsz=32, nbs=4, batch=4, plots=False, device="cpu", project=name + "-runs")
    for path in model.trainer.wdir.iterdir():
        ultralytics.YOLO(path)
"""


class Calls:
    """Pickles as a call of a function."""

    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call[0], self.call[1:]


def checkpoint(folder, *pickles, prefix=b""):
    path = folder / "best.pt"
    path.write_bytes(prefix)
    with zipfile.ZipFile(path, "a") as archive:
        for name, content in zip(("best/data.pkl", "best/constants.pkl"), pickles, strict=False):
            archive.writestr(name, content)
    return path


def test_weights_that_ultralytics_saves_pass(tmp_path):
    datasets = {str(tiny_model(tmp_path, task)): task for task in ("detect", "classify")}
    script = SAVING.format(
        {name: str(make_dataset(tmp_path / task, task, train=8, val=4, size=32)) for name, task in datasets.items()}
    )
    models = [str(tiny_model(tmp_path, task)) for task in HEADS] + ["yolo11n.yaml", "yolo26n-seg.yaml"]
    environment = {"YOLO_OFFLINE": "true", "OMP_NUM_THREADS": "1", "YOLO_CONFIG_DIR": str(tmp_path)}
    environment["ULTRALYTICS_SAFE_LOAD"] = "1"  # the second guard must load them too
    (tmp_path / "Ultralytics").mkdir()
    (tmp_path / "Ultralytics/Arial.ttf").touch()  # or it is downloaded
    subprocess.run([sys.executable, "-c", script, *models], cwd=tmp_path, env=environment, check=True)
    saved = list(tmp_path.rglob("*.pt"))
    assert len(saved) == len(models) + 3 * len(datasets)
    for path in saved:
        check_model_file(path, path.name)


def test_every_model_yaml_that_ultralytics_ships_passes():
    paths = list(Path(find_spec("ultralytics").origin).parent.glob("cfg/models/**/*.yaml"))
    assert len(paths) > 40
    for path in paths:
        check_model_file(path, path.name)


@pytest.mark.parametrize(
    ("pickles", "prefix", "cause"),
    [
        ([pickle.dumps(Calls(print), 2)], b"", "names builtins.print"),
        ([pickle.dumps(Calls(print), 4)], b"", "hides what it names"),
        ([b"cultralytics.nn.tasks\ntorch_safe_load\n."], b"", "torch_safe_load"),
        ([b"cultralytics.nn.modules.conv\nConv.__init__\n."], b"", "Conv.__init__"),
        ([pickle.dumps(Calls(getattr, set, "__base__"), 2)], b"", "internals"),
        ([pickle.dumps({}, 2)], pickle.dumps(Calls(print), 2), "not a checkpoint"),
        ([pickle.dumps({}, 2)] * 2, b"", "not a checkpoint"),
        ([b"\x80\x02}"], b"", "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_pickles_are_refused(tmp_path, pickles, prefix, cause):
    with pytest.raises(InputError, match=cause):
        check_model_file(checkpoint(tmp_path, *pickles, prefix=prefix), "best.pt")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"activation": "print('hello')"}, "is code"),
        ({"activation": "nn.ReLU(print())"}, "is code"),
        ({"head": [[-1, 1, "torch_safe_load", ["x"]]]}, "neither Ultralytics nor torch.nn"),
        ({"head": [[-1, 1, "Conv", ["/etc/hostname"]]]}, "plain words"),
        ({"head": [[-1, 1, "Conv"]]}, "not of the form"),
        ({"head": None}, "lacks the lists"),
        (dict.fromkeys("ab", [1]), "Aliases"),  # noqa: RUF024
    ],
)
def test_code_in_a_model_yaml_is_refused(tmp_path, change, cause):
    path = tiny_model(tmp_path, "detect")
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        check_model_file(path, path.name)


def test_a_deeply_nested_model_yaml_is_refused_before_it_is_read_through(tmp_path):
    (tmp_path / "deep.yaml").write_text("[" * 99_000)
    with pytest.raises(InputError, match="nested deeper"):
        check_model_file(tmp_path / "deep.yaml", "deep.yaml")
