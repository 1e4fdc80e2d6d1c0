import pytest

from yolotune.domain.errors import InputError
from yolotune.settings import Settings


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("YOLOTUNE_CACHE_GB", "plenty")
    with pytest.raises(InputError, match="YOLOTUNE_CACHE_GB: 'plenty' is not valid"):
        Settings()
