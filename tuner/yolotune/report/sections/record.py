"""Every trial, the failures, and what it takes to do it all again."""

from importlib.metadata import version

from yolotune.domain.history import History
from yolotune.report.blocks import Block, Facts, Section, Table, Text
from yolotune.report.charts import shown
from yolotune.report.trials import trial_rows

CAUSES = {"diverged": "The loss or the weights stopped being finite.", "out_of_memory": "It ran out of memory."}


def trials(history: History) -> Section:
    rows = sorted(trial_rows(history), key=lambda row: (row["objective"] is not None, row["objective"]), reverse=True)
    if not rows:
        return Section("Trials", [Text("No trial has started yet.", "absent")])
    caption = (
        "Best first, by the best objective on validation; trials.csv holds them all. "
        "An empty setting was left at its default, or did not apply."
    )
    if history.proxies:
        caption += " A proxy_objective is of a trial at another fidelity, and ranks only among its like."
    blocks: list[Block] = [Table("All trials", caption, list(rows[0]), [list(row.values()) for row in rows])]
    if failed := [trial for trial in history.trials.values() if trial.has_failed]:
        causes = [[trial.number, trial.stage, trial.epochs + 1, CAUSES[trial.state]] for trial in failed]
        caption = "A failed trial has no score, and the search goes on."
        blocks.append(Table("Failures", caption, ["trial", "stage", "epoch", "cause"], causes))
    return Section("Trials", blocks)


def provenance(history: History) -> Section:
    job, setup, dataset = history.job, history.setup, history.setup.dataset
    repeats = sorted({trial.seed for trial in history.trials.values() if trial.is_repeat})
    searched = sorted({job.seed, *(trial.seed for trial in history.tried)})
    splits = ", ".join(f"{size.images:,} {split}" for split, size in dataset.splits.items())
    facts = {
        "Dataset": job.data,
        "Dataset hash": dataset.digest,
        "Pictures": splits + (f" (test split {dataset.test_origin})" if dataset.test_origin else ""),
        "Model": f"{history.created.model_name}, {'pretrained' if setup.pretrained else 'from scratch'}",
        "Model SHA-256": history.created.model_digest,
        "Training": f"{dataset.task}, {setup.epochs} epochs at {setup.imgsz} px",
        "Held fixed": ", ".join(
            f"{name}={shown(value)}" for name, value in setup.fixed.items() if name not in setup.space.dimensions
        ),
        "Recipe": ", ".join([job.recipe, *(f"{name}={shown(value)}" for name, value in job.options.items())]),
        "Limits": ", ".join(f"{name} at most {most:g}" for name, most in job.limits.items()),
        "Budget": history.plan.budget if history.plan else job.budget,
        "Seeds": f"{', '.join(map(str, searched))} for the search"
        + (f"; {', '.join(map(str, repeats))} for the repeats" if repeats else ""),
        "Hardware": history.placement,
        "Versions": ", ".join(
            f"{name} {number}" for name, number in ({"yolotune": version("yolotune")} | setup.versions).items()
        ),
        "Notes": " ".join(setup.notes),
    }
    return Section("Provenance", [Facts({name: value for name, value in facts.items() if value})])
