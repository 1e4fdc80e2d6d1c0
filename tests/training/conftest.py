import re
import subprocess
import sys
from pathlib import Path

import pytest

from yolotune.domain.families.own import installed

MANUAL = Path(__file__).parents[2] / "docs/families.md"


@pytest.fixture(scope="session")
def own_trainer(tmp_path_factory):
    """The manual's example, installed by pip into a folder that is on this process's path and its children's."""
    source, site = tmp_path_factory.mktemp("perceptron"), tmp_path_factory.mktemp("site")
    section = MANUAL.read_text().partition("## Your own trainer")[2]
    for language, name in (("python", "perceptron.py"), ("toml", "pyproject.toml")):
        (source / name).write_text(re.search(f"```{language}\n(.*?)```", section, re.DOTALL)[1])
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-index"]
    subprocess.run([*pip, "--no-build-isolation", "--target", site, source], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        patch.setenv("PYTHONPATH", str(site), prepend=":")
        installed.cache_clear()
        yield "mlp:small"
    installed.cache_clear()
