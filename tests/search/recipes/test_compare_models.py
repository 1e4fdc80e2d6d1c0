from tests.methods import method, planned
from yolotune.search.recipes.compare_models import CONTESTANTS


def test_every_model_meets_both_optimizers_with_the_papers_settings_where_it_has_them():
    history = method("compare-models", budget=30)
    trials = {(trial.config["model"], trial.config["optimizer"]): trial for trial in history.tried}
    assert set(trials) == {(model, optimizer) for model in CONTESTANTS for optimizer in ("Adam", "AdamW")}
    assert all(
        trial.examine and trial.config["batch"] == 32 and trial.config["lr_patience"] for trial in trials.values()
    )
    head = {"frozen": True, "head_units": 128, "pad": True, "degrees": 20, "translate": 0.1, "scale": 0.2}
    assert head.items() <= trials["timm:vgg16", "Adam"].config.items()
    assert [trials["timm:vgg16", name].config.get("weight_decay") for name in ("Adam", "AdamW")] == [None, 0.004]
    assert "frozen" not in trials["cnn:plain", "Adam"].config
    assert history.winner.config["model"] == "timm:vgg19" and history.job.objective == "top1"


def test_a_round_that_the_budget_cuts_short_goes_to_the_leaders():
    history = method("compare-models", budget=15, workers=4)
    assert [t.config["model"] for t in history.tried if t.config["optimizer"] == "AdamW"] == ["timm:vgg19"]


def test_models_that_cannot_all_be_trained_in_full_meet_in_heats():
    history = method("compare-models", budget=8)
    assert planned(history) == {"heats": (8, 13)}
    assert history.by_stage["confirm"][0].config["model"] == "timm:vgg19"
