"""Factorial designs and their regular fractions (Box, Hunter and Hunter, "Statistics for Experimenters").

A factor is known by its place, and a level by its number from 0. A fraction keeps the cells in which each of its
defining words sums to 0, modulo the number of levels of the factors that the word names.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations, product

import numpy as np

Cell = tuple[int, ...]
Word = tuple[int, ...]
"""A multiplier for each factor."""
Term = tuple[int, ...]
"""The places of the factors in a main effect or an interaction."""

_PRIMES = (2, 3, 5)
"""Only factors with these numbers of levels have regular fractions. The others are crossed in full."""
_BEAM = 8


@dataclass(frozen=True)
class Design:
    levels: tuple[int, ...]
    words: tuple[Word, ...] = ()

    @cached_property
    def cells(self) -> list[Cell]:
        cells = np.array(list(product(*map(range, self.levels))), dtype=int)
        for word in self.words:
            cells = cells[cells @ word % self.levels[_term(word)[0]] == 0]
        return [tuple(cell) for cell in cells.tolist()]

    @property
    def share(self) -> int:
        """It holds one cell in this many."""
        return math.prod(self.levels) // len(self.cells)

    @cached_property
    def relation(self) -> list[Word]:
        """Every product of its words."""
        group = np.zeros((1, len(self.levels)), dtype=int)
        for word in self.words:
            times = np.arange(self.levels[_term(word)[0]])[:, None, None]
            group = ((group + times * np.array(word)) % self.levels).reshape(-1, len(self.levels))
        return [tuple(word) for word in group[1:].tolist()]

    @property
    def resolution(self) -> int | None:
        return min((len(_term(word)) for word in self.relation), default=None)

    def aliases(self, term: Term) -> list[Term]:
        """The terms that the design cannot tell from this one, wholly or, above two levels, in part."""
        effects = product(*(range(1, count) if place in term else [0] for place, count in enumerate(self.levels)))
        found = {
            _term(tuple((a + b) % count for a, b, count in zip(effect, word, self.levels, strict=True)))
            for effect in effects
            for word in self.relation
        }
        return sorted(found - {term, ()}, key=lambda other: (len(other), other))

    def terms(self, order: int) -> list[Term]:
        return [term for size in range(1, order + 1) for term in combinations(range(len(self.levels)), size)]


@cache
def fractions(levels: tuple[int, ...]) -> list[Design]:
    """From the full design down to the smallest in which no two main effects are aliased."""
    designs = [Design(levels)]
    for prime in _PRIMES:
        places, earlier = [place for place, count in enumerate(levels) if count == prime], designs[-1].words
        for added in range(1, len(places)):
            if words := _generators(levels, places, added):
                designs.append(Design(levels, earlier + words))
    return designs


def _generators(levels: tuple[int, ...], places: list[int], added: int) -> tuple[Word, ...]:
    """Sets each of the last factors by an interaction of the others. A beam search keeps the aberration low."""
    prime, base = levels[places[0]], places[:-added]
    columns = [c for c in product(range(prime), repeat=len(base)) if len(_term(c)) > 1 and c[_term(c)[0]] == 1]
    if len(columns) < added:
        return ()

    def aberration(words: tuple[Word, ...]) -> list[int]:
        lengths = np.count_nonzero(Design(levels, words).relation, axis=1)
        return [int(count) for count in np.bincount(lengths, minlength=len(levels) + 1)]

    beam: list[tuple[Word, ...]] = [()]
    for place in places[-added:]:
        given = [dict(zip(base, column, strict=True)) | {place: prime - 1} for column in columns]
        words = [tuple(each.get(factor, 0) for factor in range(len(levels))) for each in given]
        # One for each pattern of aberration, or the beam would fill with one design under many names.
        patterns = {tuple(aberration((*kept, word))): (*kept, word) for kept in beam for word in words}
        beam = [patterns[pattern] for pattern in sorted(patterns)[:_BEAM]]
    return beam[0]


def _term(word: Word) -> Term:
    return tuple(place for place, multiplier in enumerate(word) if multiplier)
