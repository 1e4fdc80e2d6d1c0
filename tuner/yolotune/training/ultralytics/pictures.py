"""A job's pictures and labels, read once per worker and handed to each trial as stock datasets."""

import os
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, Generic, TypeVar

import psutil
from torch.utils.data import default_collate
from ultralytics.data.augment import classify_augmentations
from ultralytics.data.dataset import ClassificationDataset, YOLODataset

from yolotune.domain.record import Split

Batch = dict[str, Any]
T = TypeVar("T")


def memory_share(threads: int) -> int:
    """The bytes that a worker may fill with pictures: 40% of memory, shared out by cores."""
    memory = psutil.virtual_memory().total
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # no container, or no limit
            memory = min(memory, int(Path(limit).read_text()))
    return int(0.4 * memory * min(1.0, threads / (os.cpu_count() or 1)))


@contextmanager
def _leaving_random_alone() -> Iterator[None]:
    """Work that only a cold worker does must not move the generator that augmentation draws from."""
    state = random.getstate()
    try:
        yield
    finally:
        random.setstate(state)


class Kept(Generic[T]):
    """Items made once, from the first on, as far as `room` allows. The rest are made each time they are asked for."""

    def __init__(self, make: Callable[[int], T], count: int, size: Callable[[T], int], room: int, threads: int = 1):
        self._make, self._count = make, count
        self._items: list[T] = []
        self.bytes = 0
        with ThreadPool(threads) as pool:
            while len(self._items) < count:
                for item in pool.map(make, range(len(self._items), min(len(self._items) + threads * 4, count))):
                    if self.bytes + size(item) > room:
                        return
                    self.bytes += size(item)
                    self._items.append(item)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> T:
        return self._items[index] if index < len(self._items) else self._make(index)


class _Label(dict[str, Any]):
    """Stock deep-copies a label for every picture of every mosaic, which the general way makes slow."""

    def __deepcopy__(self, _memo: object) -> dict[str, Any]:
        arrays = {name: self[name].copy("K") for name in ("cls", "bboxes", "keypoints") if self[name] is not None}
        return {**self, **arrays, "segments": [outline.copy("K") for outline in self["segments"]]}


class _LabelledPictures(YOLODataset):  # type: ignore[misc]
    """Draws the same samples as a stock dataset with cache=False, from pictures that are already decoded.

    Stock's cache=ram is no substitute: it makes mosaics of any pictures, where this takes the latest loaded.
    """

    def __init__(self, scanned: YOLODataset, decoded: Kept[Any], **options: Any):
        self._scanned, self._decoded = scanned, decoded
        self._position = {file: index for index, file in enumerate(scanned.im_files)}  # rect reorders the files
        self._held: dict[int, Any] = {}
        super().__init__(img_path=scanned.img_path, imgsz=scanned.imgsz, data=scanned.data, **options)

    def get_img_files(self, img_path: str) -> list[str]:
        files = len(self._scanned.label_files)
        random.sample(range(files), min(5, files))  # stock draws five files here, to time the disk
        return list(self._scanned.im_files)

    def get_labels(self) -> list[dict[str, Any]]:
        return [_Label(label) for label in self._scanned.labels]

    def load_image(self, i: int) -> Any:
        loaded = self._held.get(i) or self._decoded[self._position[self.im_files[i]]]
        if self.augment:
            is_new = i not in self._held
            self._held[i] = loaded
            if is_new:
                self.buffer.append(i)
                if len(self.buffer) >= max(self.max_buffer_length, 2):
                    del self._held[self.buffer.pop(0)]
        return loaded

    def set_buffer(self, indices: Sequence[int]) -> None:
        """Sets the pictures that mosaics are made from."""
        self.buffer, self._held = list(indices), dict.fromkeys(indices)


class PreparedBatches:
    """Stands in for a validation loader."""

    def __init__(self, dataset: Any, batch: int, room: int):
        self.dataset = dataset
        collate = getattr(dataset, "collate_fn", default_collate)

        def make(index: int) -> Batch:
            with _leaving_random_alone():
                return dict(collate([dataset[i] for i in range(len(dataset))[index * batch : (index + 1) * batch]]))

        def size(made: Batch) -> int:
            return sum(getattr(value, "nbytes", 0) for value in made.values())

        self._batches = Kept(make, -(-len(dataset) // batch), size, room)

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[Batch]:
        return (dict(self._batches[index]) for index in range(len(self)))  # validators replace a batch's entries

    def draw_as_stock_does(self) -> None:
        """Stock's validation draws a number for each picture, from the generator that augmentation uses."""
        for _ in range(len(self.dataset) if isinstance(self.dataset, YOLODataset) else 0):
            random.random()


class Pictures:
    """Three quarters of `room` is for training pictures, and the rest for one split's prepared batches."""

    def __init__(self, data: dict[str, Any], room: int, threads: int):
        self._data, self._room, self._threads = data, room, threads
        self._splits: dict[Split, tuple[Any, Kept[Any]]] = {}
        self._prepared: dict[tuple[Split, int], PreparedBatches] = {}

    def dataset(self, split: Split, args: Any, batch: int, stride: int) -> Any:
        """A new dataset with the augmentation in `args`. Only the train split is augmented."""
        if split not in self._splits:
            with _leaving_random_alone():
                self._splits[split] = self._read(split, args)
        scanned, decoded = self._splits[split]
        training = split == "train"
        if args.task != "classify":
            shape = {"rect": args.rect or not training, "pad": 0.0 if training else 0.5, "stride": stride}
            return _LabelledPictures(
                scanned, decoded, task=args.task, augment=training, hyp=args, batch_size=batch, **shape
            )
        dataset = copy(scanned)
        dataset.cache_ram, dataset.img_cache = True, decoded
        if training:
            dataset.torch_transforms = classify_augmentations(
                size=args.imgsz,
                scale=(1.0 - args.scale, 1.0),
                hflip=args.fliplr,
                vflip=args.flipud,
                **{name: getattr(args, name) for name in ("erasing", "auto_augment", "hsv_h", "hsv_s", "hsv_v")},
            )
        return dataset

    def batches(self, split: Split, dataset: Any, batch: int) -> PreparedBatches:
        """The batch size is the only searchable setting that changes them."""
        if (split, batch) not in self._prepared:
            self._prepared.clear()
            self._prepared[split, batch] = PreparedBatches(dataset, batch, self._room // 4)
        return self._prepared[split, batch]

    def _read(self, split: Split, args: Any) -> tuple[Any, Kept[Any]]:
        path = self._data[split]
        room = self._room * 3 // 4 if split == "train" else 0
        if args.task == "classify":
            folders = ClassificationDataset(path, args, prefix=split, names=self._data["names"])
            return folders, Kept(
                lambda i: folders.imread(folders.samples[i][0]), len(folders), lambda im: im.nbytes, room, self._threads
            )
        scanned = YOLODataset(
            img_path=path,
            imgsz=args.imgsz,
            augment=False,
            hyp=args,
            data=self._data,
            task=args.task,
            classes=args.classes,
            single_cls=args.single_cls,
        )
        return scanned, Kept(scanned.load_image, len(scanned), lambda loaded: loaded[0].nbytes, room, self._threads)
