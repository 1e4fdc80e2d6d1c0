from yolotune.engine.node_cache import fetched
from yolotune.store.folder import FolderStore


def test_an_object_is_fetched_once_and_evicted_only_when_nobody_uses_it(tmp_path):
    store, cache = FolderStore(tmp_path / "store"), tmp_path / "cache"
    for name in "abc":
        store.write(f"{name}/data.tar", name.encode() * 100)
    with fetched(store, "a/data.tar", cache, 250) as held:
        store.delete("a/data.tar")
        with fetched(store, "a/data.tar", cache, 250) as again, fetched(store, "b/data.tar", cache, 250) as released:
            assert again == held
        with fetched(store, "c/data.tar", cache, 250) as newest:
            assert (held.read_bytes(), released.exists(), newest.exists()) == (b"a" * 100, False, True)
