import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_environment(tmp_path_factory):
    """No test reads the developer's settings, or writes to their cache."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("YOLOTUNE_")]:
            patch.delenv(name)
        patch.setenv("YOLOTUNE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
