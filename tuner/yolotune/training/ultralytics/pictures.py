"""A job's pictures and labels, read once and handed to each trial as stock datasets, at whatever size it asks for."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

from torch.utils.data import default_collate
from ultralytics.data.augment import classify_transforms
from ultralytics.data.dataset import ClassificationDataset, YOLODataset

from yolotune.domain.record import Split
from yolotune.training.decoded import Decoded, Picture
from yolotune.training.kept import Kept
from yolotune.training.ultralytics import datasets

Batch = dict[str, Any]


@contextmanager
def _leaving_random_alone() -> Iterator[None]:
    """Work that only a cold worker does must not move the generator that augmentation draws from."""
    state = random.getstate()
    try:
        yield
    finally:
        random.setstate(state)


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
    """Decoded pictures are shared by the node's workers. A quarter of `room` is for this one's prepared batches."""

    def __init__(
        self,
        data: dict[str, Any],
        room: int,
        threads: int,
        *,
        stretched: bool = False,
        adapt: Callable[[Any], None] = lambda _: None,
    ):
        """`stretched` makes every picture a square, as RT-DETR has them. `adapt` may change each new dataset."""
        self._data, self._room, self._threads, self._stretched, self._adapt = data, room, threads, stretched, adapt
        self._scanned: dict[Split, Any] = {}
        self._decoded: dict[tuple[Split, int | None], Decoded] = {}
        self._prepared: dict[tuple[Split, int, int, int | None], PreparedBatches] = {}

    def dataset(self, split: Split, args: Any, batch: int, stride: int, *, augment: bool = True) -> Any:
        """A new dataset with the size and the augmentation in `args`. Only the train split is ever augmented."""
        with _leaving_random_alone():
            scanned, decoded = self._open(split, args)
        training = augment and split == "train"
        dataset: Any
        if args.task == "classify" and training:
            dataset = datasets.AugmentedClassPictures(scanned, decoded, args)
        elif args.task == "classify":
            dataset = datasets.ClassPictures(scanned, decoded, classify_transforms(args.imgsz))
        else:
            rect = (args.rect or not training) and not self._stretched
            shape = {"imgsz": args.imgsz, "rect": rect, "pad": 0.0 if training else 0.5, "stride": stride}
            kind = datasets.AugmentedPictures if training else datasets.LabelledPictures
            dataset = kind(scanned, decoded, task=args.task, augment=training, hyp=args, batch_size=batch, **shape)
        dataset.imgsz = args.imgsz
        if training:  # for loader processes to make it again
            dataset.pictures, dataset.made_with = self, (copy(args), batch, stride)
        self._adapt(dataset)
        return dataset

    def batches(self, split: Split, dataset: Any, batch: int) -> PreparedBatches:
        """Of what can be searched, only the two sizes and the model's stride change them. The latest are kept."""
        key = (split, dataset.imgsz, batch, getattr(dataset, "stride", None))
        if key not in self._prepared:
            self._prepared.clear()
            self._prepared[key] = PreparedBatches(dataset, batch, self._room // 4)
        return self._prepared[key]

    def _open(self, split: Split, args: Any) -> tuple[Any, Decoded]:
        if split not in self._scanned:
            self._scanned[split] = self._scan(split, args)
        key = (split, None if args.task == "classify" else args.imgsz)  # stock crops these before it resizes them
        if key not in self._decoded:
            self._decoded[key] = _decode(self._scanned[split], key[1], self._stretched, self._threads)
        return self._scanned[split], self._decoded[key]

    def _scan(self, split: Split, args: Any) -> Any:
        path = self._data[split]
        if args.task == "classify":
            return ClassificationDataset(path, args, prefix=split, names=self._data["names"])
        filters = {"classes": args.classes, "single_cls": args.single_cls}
        return YOLODataset(img_path=path, augment=False, hyp=args, data=self._data, task=args.task, **filters)


def _decode(scanned: Any, imgsz: int | None, stretched: bool, threads: int) -> Decoded:
    reader = copy(scanned)
    reader.imgsz = imgsz
    files = scanned.im_files if imgsz else [sample[0] for sample in scanned.samples]

    def read(index: int) -> Picture:
        pixels, original, _ = reader.load_image(index, rect_mode=not stretched)
        return pixels, original

    def read_whole(index: int) -> Picture:
        pixels = reader.imread(files[index])
        return pixels, pixels.shape[:2]

    how = f"ultralytics {imgsz=} {stretched=} channels={getattr(scanned, 'channels', 3)}"
    return Decoded(files, read if imgsz else read_whole, how, threads)
