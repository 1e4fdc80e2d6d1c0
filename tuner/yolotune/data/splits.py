"""Makes the splits that a dataset lacks, and reports what leaks between those that it has."""

import random
from collections import Counter, defaultdict
from typing import Literal

import regex

from yolotune.data.problems import Problems, some
from yolotune.data.scan import Item
from yolotune.data.twins import Pair
from yolotune.domain.errors import InputError
from yolotune.domain.record import Split

TestOrigin = Literal["given", "held out of val", "made"] | None
MIN_VAL_TO_HOLD_OUT = 90
_MIN_RUN = 4
_MADE: dict[Split, float] = {"train": 0.64, "val": 0.16, "test": 0.20}
_HELD_OUT: dict[Split, float] = {"val": 2 / 3, "test": 1 / 3}
_WORDS: dict[Split, str] = {"train": "training", "val": "validation", "test": "test"}


def group_keys(items: list[Item], group_by: str | None) -> list[str]:
    """What the pattern, or its brackets, match in each picture's path. Empty without a pattern."""
    if not group_by:
        return []
    keys = []
    try:
        pattern = regex.compile(group_by)
        for item in items:
            if (match := pattern.search(item.name, timeout=1)) is None:
                raise InputError(
                    f"group_by: {group_by} does not match {item.name}, but must match every picture's path. "
                    r"Write a pattern such as patient\d+."
                )
            keys.append("/".join(match.groups("")) or match[0])
    except regex.error as error:
        raise InputError(f"group_by: {group_by} is not a regular expression: {error}.") from error
    except TimeoutError as error:
        raise InputError(f"group_by: {group_by} takes over a second on one path. Use a simpler pattern.") from error
    return keys


def complete_splits(items: list[Item], twins: list[Pair], keys: list[str], seed: int, problems: Problems) -> TestOrigin:
    """Moves items to the splits that are missing. Twins stay together, as do pictures with equal keys."""
    sizes = Counter(item.split for item in items)
    if sizes["test"]:
        return "given"
    if sizes["val"] and sizes["val"] < MIN_VAL_TO_HOLD_OUT:
        return None
    pool: Split = "val" if sizes["val"] else "train"
    shares = _HELD_OUT if sizes["val"] else _MADE
    groups = _groups(items, pool, twins, keys)
    dealt = _deal(groups, shares, seed)
    if not dealt and not keys and not sizes["val"]:
        # One video or one fixed camera. Runs of neighbours leak least, and what does leak is reported.
        run = max(len(items) // 25, _MIN_RUN)
        runs = [group[start : start + run] for group in groups for start in range(0, len(group), run)]
        dealt = _deal(runs, shares, seed)
    if dealt or (keys and len(groups) >= len(shares)):
        return "held out of val" if sizes["val"] else "made"
    for group in groups:
        for item in group:
            item.split = pool
    cause = (
        f"the {sizes[pool]:,} pictures form too few sets of near copies{' or groups' * bool(keys)} ({len(groups):,})"
    )
    if sizes["val"]:
        problems.warn("no-test", None, f"No test pictures can be held out of validation: {cause}.")
    else:
        problems.error("cannot-split", None, f"Three splits cannot be made: {cause}. Add pictures, or a val split.")
    return None


def _groups(items: list[Item], pool: Split, twins: list[Pair], keys: list[str]) -> list[list[Item]]:
    leader = list(range(len(items)))

    def find(index: int) -> int:
        while leader[index] != index:
            leader[index] = leader[leader[index]]
            index = leader[index]
        return index

    first: dict[str, int] = {}
    for one, other in [*twins, *((first.setdefault(key, index), index) for index, key in enumerate(keys))]:
        leader[find(one)] = find(other)
    groups = defaultdict(list)
    for index, item in enumerate(items):
        if item.split == pool:
            groups[find(index)].append(item)
    return list(groups.values())


def _deal(groups: list[list[Item]], shares: dict[Split, float], seed: int) -> bool:
    """Iterative stratification (Sechidis et al. 2011), by group: each goes where its rarest class is most wanted.

    Returns whether every split got a fair part of its share, and the first one every class that is not rare.
    """
    counts = [Counter(row[0] for item in group for row in item.rows) or Counter({-1.0: len(group)}) for group in groups]
    totals: Counter[float] = Counter()
    for count in counts:
        totals.update(count)
    pictures = sum(map(len, groups))
    room = {split: share * pictures for split, share in shares.items()}
    wanted = {split: {label: share * total for label, total in totals.items()} for split, share in shares.items()}
    rarest = [min(count, key=lambda label: (totals[label], label)) for count in counts]
    rng = random.Random(seed)
    # A large group goes first, while there is still room for it.
    order = [(-(len(group) * 20 // pictures), totals[rarest[i]], rng.random(), i) for i, group in enumerate(groups)]

    empty, first = list(shares), next(iter(shares))
    for done, (*_, index) in enumerate(sorted(order)):
        group, label = groups[index], rarest[index]
        choices = [split for split in shares if room[split] >= len(group) / 2] or [max(room, key=room.__getitem__)]
        if counts[index][label] == totals[label]:  # or the class would be scored without being learnt
            choices = [first]
        if len(groups) - done <= len(empty):
            choices = empty
        split = max(choices, key=lambda split: (round(wanted[split][label] / shares[split], 6), room[split]))
        empty = [other for other in empty if other != split]
        room[split] -= len(group)
        for other_label, number in counts[index].items():
            wanted[split][other_label] -= number
        for item in group:
            item.split = split
    filled = all(room[split] < 0.7 * share * pictures for split, share in shares.items())
    return filled and all(wanted[first][label] < shares[first] * total for label, total in totals.items() if total > 9)


def report_leakage(items: list[Item], twins: list[Pair], keys: list[str], problems: Problems) -> None:
    sizes = Counter(item.split for item in items)
    leaks: tuple[tuple[Split, Split], ...] = (("train", "val"), ("train", "test"), ("val", "test"))
    for seen, scored in leaks:
        copies: dict[int, int] = {}
        for pair in twins:
            for copy, original in (pair, pair[::-1]):
                if items[copy].split == scored and items[original].split == seen:
                    copies.setdefault(copy, original)
        share = f"of the {sizes[scored]:,} {_WORDS[scored]} pictures"
        effect = f"so {_WORDS[scored]} scores will be too high"
        if copies:
            (one, other), *others = ((items[a].name, items[b].name) for a, b in sorted(copies.items()))
            message = (
                f"it is the same, or nearly, as {other}. In all, {len(copies):,} {share} "
                f"{'have' if others else 'has'} a copy in {_WORDS[seen]}, {effect}. Keep copies in one split."
            )
            message += f" Also: {some([name for name, _ in others], 2)}." if others else ""
            problems.warn("leakage", one, message, topic=f"{seen} {scored}")
        groups = {key for key, item in zip(keys, items, strict=False) if item.split == seen}
        if shared := [index for index, key in enumerate(keys) if items[index].split == scored and key in groups]:
            message = (
                f"its group, {keys[shared[0]]}, is also in {_WORDS[seen]}. That holds for {len(shared):,} {share}, "
                f"{effect}. Keep each group in one split."
            )
            problems.warn("leakage", items[shared[0]].name, message, topic=f"{seen} {scored} groups")
