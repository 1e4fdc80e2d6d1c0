"""Seeded damage to text and to parsed values, for the parsers that we wrote."""

import math
import re

import pytest

WORDS = [
    *("", " ", "\n", "\t", "\r", "\0", "\x1b[2J", "\u2028", "é", "\u0663", "²", "\\ud800", "x" * 300, "9" * 5000),
    *("0", "1", "-1", "2", "0.5", "1e-320", "1e39", "1e308", "-1e308", "1e999", "nan", "NaN", "inf", ".nan", "0x1F"),
    *("null", "true", "~", "~nobody", "[]", "{}", "[[]]", "[1]", '""', '"', "'", ",", ":", ";", "- ", "? ", "#", "="),
    *(".", "..", "/", "\\", "a/b", "&a ", "*a", "<<", "!!set ", "!!bool ", "!!binary ", "!x ", "2027-13-45", "(1,)"),
    *("<", ">", "&amp;", "<a/>", "%YAML 1.1\n---\n", "train", "val", "names"),
]
VALUES = [
    *(None, True, False, 0, 1, -1, 2, 3, 0.5, 1e-320, 1e39, 1e308, -1e308, math.inf, math.nan, 2**62, 10**400),
    *("", " ", "x", "0", "auto", "\0", "\ud800", "~nobody", "..", "x" * 5000, "a:b", "timm:", "(1, 2)"),
    *([], [[]], [None], [1], [0, 1], [1, 0], [1, 2, 3], ["a", "b"], [{}], [1] * 7, [[1] * 7, [2] * 6], [-1e308, 1e308]),
    *({}, {"a": 1}, {"": None}, {"choices": []}, {"choices": [[], {}]}, {"low": 0}, {"size": [1, 1], "counts": "1"}),
]


def rounds(quick, long):
    return pytest.mark.parametrize("seeds", [range(quick), pytest.param(range(quick, long), marks=pytest.mark.long)])


def damaged_text(text, random):
    tokens = re.findall(r"[\w.-]+|\s+|.", text) or [""]
    for _ in range(random.choice([1, 1, 2, 4])):
        at, other = random.randrange(len(tokens)), random.choice(tokens)
        if words := [place for place, token in enumerate(tokens) if token[:1].isalnum()]:
            at = random.choice([at, random.choice(words), random.choice(words)])
        word = random.choice(WORDS)
        tokens[at] = random.choice([word, word, word, word + tokens[at], other, ""])
    return "".join(tokens[: random.randrange(len(tokens))] if random.random() < 0.05 else tokens)


def damaged_value(value, random):
    """A copy in which one part is replaced or missing."""
    if not (value and isinstance(value, dict | list)) or random.random() < 0.12:
        return random.choice(VALUES)
    copy = value.copy()
    key = random.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if random.random() < 0.08:
        del copy[key]
    else:
        copy[key] = damaged_value(copy[key], random)
    return copy
