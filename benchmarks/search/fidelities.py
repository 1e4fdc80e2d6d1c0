"""How well each cheap look at a setting foretells its full training, on the fine-tuning table's own problem."""

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from benchmarks.search.record import EPOCHS, IMGSZ, SMALL, options, record
from yolotune.domain.fidelity import Fidelity


def _looks(given, table: pd.DataFrame):
    """Each with what it costs in epochs, two or four."""
    small, half = table.assign(value=table.value_small), record(given, 8, share=0.5)
    for cost in (2, 4):
        at_small = int(cost * (IMGSZ / SMALL) ** 2)
        yield cost, f"the first {cost} epochs", table[table.epoch <= cost]
        yield cost, f"{at_small} epochs at {SMALL} px", small[small.epoch <= at_small]
        yield cost, f"{2 * cost} epochs of half the pictures", half[half.epoch <= 2 * cost]
        yield cost, f"a complete schedule of {cost}", record(given, cost, Fidelity(schedule=cost))


def main() -> None:
    given = options().parse_args()
    table = pd.read_parquet(given.table).query(f"config_id < {given.configs}")
    final = table.groupby("config_id").value.max().to_numpy()
    best = np.argsort(-final)[: len(final) // 10]
    rows = []
    for cost, name, curves in _looks(given, table):
        early = curves.groupby("config_id").value.max().fillna(0).to_numpy()
        kept = np.isin(best, np.argsort(-early)[: len(early) // 3]).mean()
        rows.append((cost / EPOCHS, name, spearmanr(early, final).statistic, kept))
    columns = ["Trainings", "Look", "Rank correlation", "Best tenth kept by a cut to a third"]
    print(pd.DataFrame(rows, columns=columns).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
