import pytest

from yolotune.store.folder import FolderStore
from yolotune.store.jobs import DamagedCheckpointError, StoredJob


@pytest.mark.parametrize("left", [b"", b"weig", b"weighty", None])
def test_a_damaged_or_missing_checkpoint_is_noticed(tmp_path, left):
    stored, file = StoredJob(FolderStore(tmp_path / "store"), "job"), tmp_path / "file"
    file.write_bytes(b"weights")
    key = stored.save_checkpoint(1, file)
    stored.load_checkpoint(key, file)
    stored.store.delete(key) if left is None else stored.store.write(key, left)
    with pytest.raises(DamagedCheckpointError, match=key):
        stored.load_checkpoint(key, file)


def test_a_checkpoint_stored_without_a_checksum_is_taken_as_it_is(tmp_path):
    stored = StoredJob(FolderStore(tmp_path / "store"), "job")
    stored.store.write(key := f"{stored.checkpoints}/1-0123456789ab", b"weights")
    stored.load_checkpoint(key, tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == b"weights"
