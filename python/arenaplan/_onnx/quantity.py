"""Integers that are known only at run time: polynomials in unknowns, each within an interval.

An interval alone would be sound, but loose: it forgets that the `n` of a tensor's shape is the `n`
that a Reshape divides by.
"""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TypeAlias

_MAX_TERMS = 16
_MAX_DEGREE = 8
_serials = itertools.count()


@dataclass(frozen=True, order=True)
class _Unknown:
    serial: int
    low: float = field(compare=False)
    high: float = field(compare=False)


_Terms: TypeAlias = Iterable[tuple[tuple[_Unknown, ...], int]]


@dataclass(frozen=True)
class Quantity:
    """Two that compare equal are equal in every run. Each limit is an int, or infinite."""

    terms: frozenset[tuple[tuple[_Unknown, ...], int]]
    low: float = field(compare=False)
    high: float = field(compare=False)

    def __add__(self, other: "Dim") -> "Dim":
        return _sum([*self.terms, *_terms(other)])

    def __mul__(self, other: "Dim") -> "Dim":
        return _sum((tuple(sorted(a + b)), x * y) for a, x in self.terms for b, y in _terms(other))

    def __neg__(self) -> "Dim":
        return self * -1

    def __sub__(self, other: "Dim") -> "Dim":
        return self + -other

    def __rsub__(self, other: "Dim") -> "Dim":
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__


Dim: TypeAlias = int | Quantity


def low(x: Dim) -> float:
    return x.low if isinstance(x, Quantity) else x


def high(x: Dim) -> float:
    return x.high if isinstance(x, Quantity) else x


def between(least: float = -math.inf, most: float = math.inf) -> Dim:
    """A new unknown. Both limits are included."""
    if least >= most:
        return int(most)
    return Quantity(frozenset({((_Unknown(next(_serials), least, most),), 1)}), least, most)


def up_to(x: Dim | float) -> Dim:
    return between(0, max(0, x.high if isinstance(x, Quantity) else x))


def afresh(x: Dim) -> Dim:
    """Within the limits of `x`, but not tied to it."""
    return between(low(x), high(x))


def either(*choices: Dim) -> Dim:
    if len(set(choices)) == 1:
        return choices[0]
    return between(min(map(low, choices)), max(map(high, choices)))


def product(factors: Iterable[Dim]) -> Dim:
    result: Dim = 1
    for factor in factors:
        result = result * factor
    return result


# The caches make the same function of the same operands the same unknown.
@lru_cache(maxsize=4096)
def minimum(a: Dim, b: Dim) -> Dim:
    if high(a - b) <= 0:
        return a
    if low(a - b) >= 0:
        return b
    return between(min(low(a), low(b)), min(high(a), high(b)))


@lru_cache(maxsize=4096)
def maximum(a: Dim, b: Dim) -> Dim:
    if low(a - b) >= 0:
        return a
    if high(a - b) <= 0:
        return b
    return between(max(low(a), low(b)), max(high(a), high(b)))


@lru_cache(maxsize=4096)
def broadcast(a: Dim, b: Dim) -> Dim:
    """In a run that succeeds, the two are equal or one of them is 1."""
    if a == b or b == 1 or low(a) > 1 or a == 0:
        return a
    if a == 1 or low(b) > 1 or b == 0:
        return b
    return either(a, b)


@lru_cache(maxsize=4096)
def floor_divide(a: Dim, b: Dim) -> Dim:
    """For a divisor that is positive in any run that succeeds."""
    if isinstance(a, int) and isinstance(b, int):
        return a // b
    if (exact := divide_exactly(a, b)) is not None:
        return exact
    least = max(1, low(b))
    top = high(a) if high(a) == math.inf else max(high(a), 0) // least
    if low(a) < 0:
        return between(low(a), top)
    return between(0 if high(b) == math.inf else low(a) // max(1, high(b)), top)


def ceil_divide(a: Dim, b: Dim) -> Dim:
    exact = divide_exactly(a, b)
    return floor_divide(a + b - 1, b) if exact is None else exact


def divide_exactly(a: Dim, b: Dim) -> Dim | None:
    """The quotient, if `b` is one term that divides every term of `a`."""
    divisors = list(_terms(b))
    if len(divisors) != 1:
        return 1 if a == b != 0 else None
    unknowns, factor = divisors[0]
    quotient = []
    for term, coefficient in _terms(a):
        rest = list(term)
        for unknown in unknowns:
            if unknown not in rest:
                return None
            rest.remove(unknown)
        if coefficient % factor:
            return None
        quotient.append((tuple(rest), coefficient // factor))
    return _sum(quotient)


def _terms(x: Dim) -> _Terms:
    if isinstance(x, Quantity):
        return x.terms
    return [((), x)] if x else []


def _sum(terms: _Terms) -> Dim:
    merged: dict[tuple[_Unknown, ...], int] = {}
    for term, coefficient in terms:
        merged[term] = merged.get(term, 0) + coefficient
    kept = {term: coefficient for term, coefficient in merged.items() if coefficient}
    if not any(kept):
        return kept.get((), 0)
    limits = [_limits(*item) for item in kept.items()]
    least, most = sum(x for x, _ in limits), sum(x for _, x in limits)
    if len(kept) > _MAX_TERMS or max(map(len, kept)) > _MAX_DEGREE:
        return between(least, most)
    return Quantity(frozenset(kept.items()), least, most)


def _limits(term: tuple[_Unknown, ...], coefficient: int) -> tuple[float, float]:
    least: float = coefficient
    most: float = coefficient
    for unknown in term:
        corners = [
            x * y if x and y else 0 for x in (least, most) for y in (unknown.low, unknown.high)
        ]
        least, most = min(corners), max(corners)
    return least, most
