"""One job over several families, and over further datasets."""

import shutil

import pytest

from tests.models import tiny_model
from tests.training.opened import Opened
from yolotune.data.synthetic import make_dataset
from yolotune.domain.errors import InputError
from yolotune.domain.fidelity import Fidelity
from yolotune.domain.history import History
from yolotune.domain.launch import Launch
from yolotune.domain.origin import copy_unmarked
from yolotune.engine.creation import check_unchanged, current_job
from yolotune.engine.inputs import Inputs
from yolotune.training.protocol import WEIGHTS

CNN, TIMM = "cnn:plain", "timm:test_resnet"
FACTORIAL = {"recipe": "factorial", "budget": 100, "epochs": 2}


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    data = make_dataset(folder / "data", "classify", train=12, val=6, test=6)
    return {"data": data, "epochs": 2, "batch": 4, "pretrained": False}


@pytest.fixture(scope="module")
def yolo(given):
    return str(tiny_model(given["data"].parent, "classify"))


@pytest.fixture(scope="module")
def race(given, yolo):
    return Opened(**given, space={"model": [CNN, TIMM, yolo], "layers": {"choices": [1, 4], "when": {"model": CNN}}})


@pytest.fixture
def pairs(tmp_path):
    """Other pictures, of two classes with other names, and no test split."""
    data = make_dataset(tmp_path / "pairs", "classify", train=12, val=6, seed=5)
    for split in ("train", "val"):
        shutil.rmtree(data / split / "triangle")
        (data / split / "disc").rename(data / split / "coin")
    return data


def test_each_model_trains_and_is_scored_as_if_it_were_tuned_alone(race, given, yolo, tmp_path):
    trainer = race.open()
    assert race.setup.space.priors == [{"model": CNN, "layers": 4}, {"model": TIMM}, {"model": yolo}]
    assert race.setup.baseline["model"] == CNN
    for number, config in enumerate(race.setup.space.priors):
        mixed, single = tmp_path / f"mixed{number}", tmp_path / f"single{number}"
        alone = Opened(**given, model=config["model"])
        own = alone.open()
        assert race.train(trainer, mixed, config) == alone.train(own, single)
        assert trainer.score(mixed / WEIGHTS, "test", 3) == own.score(single / WEIGHTS, "test", 3)
        inspected = trainer.inspect(mixed / WEIGHTS, "test", mixed)
        assert inspected.confusion == own.inspect(single / WEIGHTS, "test", single).confusion
        assert race.export(config) == alone.export(alone.setup.baseline)
        copy_unmarked(mixed / WEIGHTS, plain := mixed / "plain.pt")
        assert own.score(plain, "test", 3) == own.score(single / WEIGHTS, "test", 3)


def test_every_model_is_measured(race):
    setup = race.setup.model_copy(update={"variants": list(race.open().probe().variants)})
    sizes = {setup.variant_of(config).measures["size_mb"] for config in setup.space.priors}
    assert len(sizes) == 3


def test_one_objective_must_suit_every_model(given, own_trainer):
    job = {"data": given["data"], "space": {"model": [CNN, own_trainer]}}
    with pytest.raises(InputError, match="mlp:small does not report top5"):
        Opened(**job)
    assert Opened(**job, objective="top1").setup.objective.name == "top1"


def test_detectors_of_two_families_are_measured_alike(tmp_path):
    ssd, retinanet, yolo = "torchvision:ssd_tiny", "torchvision:retinanet_tiny", str(tiny_model(tmp_path, "detect"))
    data = make_dataset(tmp_path / "data", "detect", train=4, val=4)
    mixed, unmixed = (Opened(data=data, space={"model": [ssd, other]}) for other in (yolo, retinanet))
    assert mixed.export({"model": ssd}).settings["scoring"] == "ultralytics"
    assert unmixed.export({"model": ssd}).settings["scoring"] == "coco"


def test_a_model_for_another_task_is_refused(given):
    with pytest.raises(InputError, match="torchvision:ssd_tiny is for detect, but the labels are for classify"):
        Opened(**given, space={"model": [CNN, "torchvision:ssd_tiny"]})


def test_a_further_dataset_trains_with_its_own_classes_and_baseline(given, yolo, pairs, tmp_path):
    job = given | FACTORIAL | {"model": yolo, "space": {"fliplr": {"choices": [0.0, 0.5]}}}
    both, alone = Opened(**job, further_data={"pairs": pairs}), Opened(**job | {"data": pairs})
    assert both.setup.further["pairs"] == alone.setup
    assert alone.setup.fixed["lr0"] != both.setup.fixed["lr0"]  # optimizer=auto goes by the number of classes
    trainer, own = both.open(), alone.open()
    there = both.train(trainer, tmp_path / "both", {"fliplr": 0.0}, fidelity=Fidelity(data="pairs"))
    assert there == alone.train(own, tmp_path / "alone", {"fliplr": 0.0})
    assert trainer.score(tmp_path / "both" / WEIGHTS, "test", 3) == own.score(tmp_path / "alone" / WEIGHTS, "val", 3)
    assert trainer.inspect(tmp_path / "both" / WEIGHTS, "val", tmp_path).names == ["coin", "square"]
    assert both.train(trainer, tmp_path / "home", {"fliplr": 0.0}) != there


def test_a_further_dataset_is_checked_before_training_and_may_not_change(given, pairs, tmp_path):
    job = given | FACTORIAL | {"model": CNN}
    for source, cause in [(tmp_path / "absent", "absent"), (given["data"], "the same pictures")]:
        with pytest.raises(InputError, match=rf"^further_data\.pairs: .*{cause}"):
            Opened(**job, further_data={"pairs": source})
    history = History(Opened(**job, further_data={"pairs": pairs}).created)
    moved = history.created.asked.model_copy(update={"further_data": {"pairs": str(pairs.rename(tmp_path / "moved"))}})
    check_unchanged(moved, history, Inputs(Launch(job=moved), None, None))
    assert current_job(moved, history.created) == history.job.model_copy(update={"further_data": moved.further_data})
    next((tmp_path / "moved/train/coin").iterdir()).unlink()
    with pytest.raises(InputError, match=r"differ from those now in .*moved"):
        check_unchanged(moved, history, Inputs(Launch(job=moved), None, None))


@pytest.mark.parametrize(
    "job", [{"recipe": "factorial"}, {"recipe": "compare-models", "space": {"model": [TIMM, CNN]}}]
)
def test_a_recipe_freezes_no_backbone_that_is_trained_from_scratch(given, job):
    setup = Opened(**given, model=TIMM, budget=30, **job).setup
    assert "frozen" not in setup.space.dimensions and not setup.fixed["frozen"]
    assert any(note.startswith("frozen is not searched") for note in setup.notes)


@pytest.mark.parametrize("recipe", ["asha-bo", "genetic"])
def test_a_search_within_limits_keeps_the_architecture_that_was_measured(given, recipe):
    setup = Opened(**given, model=CNN, recipe=recipe, limits={"size_mb": 1}).setup
    assert "lr0" in setup.space.dimensions
    for name in ("layers", "kernels", "kernel_size", "activation"):
        assert name not in setup.space.dimensions and any(note.startswith(f"{name} is not") for note in setup.notes)


def test_an_architecture_that_the_user_asks_to_try_is_refused_beside_limits_or_a_front(given, own_trainer):
    with pytest.raises(InputError, match=r"warm_start\.layers: it changes"):
        Opened(**given, model=CNN, warm_start=[{"layers": 6}], limits={"size_mb": 1})
    for model, name in ((CNN, "layers"), (own_trainer, "hidden")):
        space = {"model": [model, TIMM], name: {"low": 2, "high": 6, "when": {"model": model}}}
        with pytest.raises(InputError, match=rf"space\.{name}: it changes a model's speed or size"):
            Opened(data=given["data"], space=space, pareto="size_mb")


def test_a_recipes_setting_that_would_do_nothing_is_dropped_with_a_note(given, yolo):
    setup = Opened(**given | {"epochs": 1}, model=yolo, recipe="optimizer-random", budget=30).setup
    assert "lrf" not in setup.space.dimensions and "lr0" in setup.space.dimensions
    assert any(note.startswith("lrf is not searched: a schedule of one epoch") for note in setup.notes)
    with pytest.raises(InputError, match=r"space\.lrf: .* Add when"):
        Opened(**given | {"epochs": 1}, space={"model": [CNN, yolo], "lrf": [0.1, 1]})
