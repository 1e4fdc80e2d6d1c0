"""The model and the image size as settings of a trial."""

import pytest
import yaml

from tests.training.ultralytics.jobs import best_weights, same, train
from yolotune.domain.errors import InputError
from yolotune.training.protocol import WEIGHTS
from yolotune.training.ultralytics import family


@pytest.fixture(scope="module")
def wider(case, tmp_path_factory):
    architecture = yaml.safe_load(case().model.read_text())
    architecture["backbone"][1][3][0] *= 4
    (file := tmp_path_factory.mktemp("wider") / "wider.yaml").write_text(yaml.safe_dump(architecture))
    return file


def test_a_variant_trains_scores_and_is_exported_as_a_job_of_its_own_would_be(case, wider, tmp_path):
    own = str(case().model)
    setup = case().resolve(model=own, epochs=2, space={"model": [own, str(wider)], "imgsz": [32, 64]})
    trainer, config = case().open(setup), {"model": str(wider), "imgsz": 32}
    _, epochs = train(trainer, setup.arguments(config), tmp_path / "searched", stops=[1, 2])

    alone = type(case())("detect", wider, case().data)
    plain = alone.resolve(epochs=2, imgsz=32)
    reference = alone.open(plain)
    assert train(reference, plain.fixed, tmp_path / "alone", stops=[2])[1] == epochs
    assert same(best_weights(tmp_path / "searched"), best_weights(tmp_path / "alone"))
    weights = tmp_path / "searched" / WEIGHTS
    for scorer in (trainer, reference):
        with scorer._scoring(weights) as (_, _, batches):
            assert batches("test").dataset.imgsz == 32
    assert trainer.score(weights, "test", 2) == reference.score(weights, "test", 2)
    assert family.stock_settings(setup, config, model=own, data="d").items() >= config.items()

    measured = setup.model_copy(update={"variants": trainer.probe().variants})
    assert len(measured.variants) == 4 and all(v.measures["latency_ms"] > 0 for v in measured.variants)
    size = measured.variant_of(config).measures["size_mb"]
    assert size > measured.variant_of({}).measures["size_mb"]
    assert size == pytest.approx(weights.stat().st_size / 1e6, abs=0.01)


def test_every_searched_model_must_suit_the_data(case):
    with pytest.raises(InputError, match="it is for classify"):
        case().resolve(space={"model": [str(case().model), str(case("classify").model)]})
    with pytest.raises(InputError, match="Did you mean yolo11n"):
        case().resolve(space={"model": [str(case().model), "yolo11nn.pt"]})
