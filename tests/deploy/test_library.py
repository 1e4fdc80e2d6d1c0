"""The read-only volume of datasets."""

import pytest

from yolotune.data.synthetic import make_dataset
from yolotune.domain.errors import InputError
from yolotune.store.folder import FolderStore
from yolotune_server.service.whole import Service
from yolotune_server.settings import ServerSettings


@pytest.fixture
def datasets(tmp_path):
    make_dataset(tmp_path / "library/datasets/shapes", "detect", train=8, val=4, size=32)
    return tmp_path / "library/datasets"


@pytest.fixture
def sources(tmp_path):
    settings = ServerSettings(token="secret", cache=tmp_path / "cache", library=tmp_path / "library")
    service = Service(FolderStore(tmp_path / "store"), settings)
    service.users.set_up_admin()
    return service.sources


def test_a_dataset_is_copied_once_also_through_links_within_the_library(datasets, sources):
    (datasets / "shapes/images").rename(datasets / "pictures")
    (datasets / "shapes/images").symlink_to("../pictures")
    (datasets / "shapes/again").symlink_to(".")
    sources.check("s3://library/shapes/data.yaml")
    assert sources.copy("admin", "s3://library/shapes") == sources.copy("admin", "s3://library/shapes")


def test_nothing_outside_the_library_is_read(datasets, sources, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    (datasets / "shapes/notes.txt").symlink_to(tmp_path / "private.txt")
    with pytest.raises(InputError, match="leaves the library"):
        sources.copy("admin", "s3://library/shapes")
    with pytest.raises(InputError, match="not a plain address"):
        sources.check("s3://library/../../private.txt")


@pytest.mark.parametrize(("name", "message"), [("shapse", "there is nothing at"), ("x" * 300, "cannot be read")])
def test_a_wrong_name_is_refused_at_once(datasets, sources, name, message):
    with pytest.raises(InputError, match=message):
        sources.check(f"s3://library/{name}")
