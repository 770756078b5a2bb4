"""Gathers and scatters over codes. Formulas of the model never appear here.

`codes` is (terms, rows), and term t's code c stands for column `starts[t] + c`. Four terms
share a loop, so that the row's value is loaded or stored once for all of them. Indices are
unsigned, which spares Numba's check for negative ones.
"""

from __future__ import annotations

import numpy as np

from dlr.arrays import Floats, Ints
from dlr.compiled import kernel


@kernel
def gather(codes: Ints, starts: Ints, low: int, coef: Floats, out: Floats) -> None:
    """Add the coefficients of rows `low` and on to `out`."""
    terms, high = len(codes), low + len(out)
    for t in range(0, terms - 3, 4):
        a, b = codes[t, low:high], codes[t + 1, low:high]
        c, d = codes[t + 2, low:high], codes[t + 3, low:high]
        p, q = coef[starts[t] :], coef[starts[t + 1] :]
        r, s = coef[starts[t + 2] :], coef[starts[t + 3] :]
        for i in range(len(out)):
            out[i] += (p[a[i]] + q[b[i]]) + (r[c[i]] + s[d[i]])
    for t in range(terms - terms % 4, terms - 1, 2):
        a, b = codes[t, low:high], codes[t + 1, low:high]
        p, q = coef[starts[t] :], coef[starts[t + 1] :]
        for i in range(len(out)):
            out[i] += p[a[i]] + q[b[i]]
    for t in range(terms - terms % 2, terms):
        a, p = codes[t, low:high], coef[starts[t] :]
        for i in range(len(out)):
            out[i] += p[a[i]]


@kernel
def scatter(codes: Ints, starts: Ints, low: int, values: Floats, out: Floats) -> None:
    """Add the values of rows `low` and on to their columns of `out`."""
    terms, high = len(codes), low + len(values)
    for t in range(0, terms - 3, 4):
        a, b = codes[t, low:high], codes[t + 1, low:high]
        c, d = codes[t + 2, low:high], codes[t + 3, low:high]
        p, q = out[starts[t] :], out[starts[t + 1] :]
        r, s = out[starts[t + 2] :], out[starts[t + 3] :]
        for i in range(len(values)):
            value = values[i]
            p[a[i]] += value
            q[b[i]] += value
            r[c[i]] += value
            s[d[i]] += value
    for t in range(terms - terms % 4, terms - 1, 2):
        a, b = codes[t, low:high], codes[t + 1, low:high]
        p, q = out[starts[t] :], out[starts[t + 1] :]
        for i in range(len(values)):
            value = values[i]
            p[a[i]] += value
            q[b[i]] += value
    for t in range(terms - terms % 2, terms):
        a, p = codes[t, low:high], out[starts[t] :]
        for i in range(len(values)):
            p[a[i]] += values[i]


@kernel
def gather_pairs(
    cells: Ints, starts: Ints, low: int, coef: Floats, table: Floats, places: Ints, out: Floats
) -> None:
    """`gather` for two terms to a code. `table` has room for four pairs, at `places`."""
    for t in range(0, len(cells), 4):
        for j in range(min(4, len(cells) - t)):
            first, second = _pair(coef, starts, t + j)
            for a in range(len(first)):
                row, value = table[places[j] + a * len(second) :], first[a]
                for b in range(len(second)):
                    row[b] = value + second[b]
        gather(cells[t : t + 4], places, low, table, out)


@kernel
def scatter_pairs(
    cells: Ints, starts: Ints, low: int, values: Floats, table: Floats, places: Ints, out: Floats
) -> None:
    for t in range(0, len(cells), 4):
        for j in range(min(4, len(cells) - t)):
            first, second = _pair(out, starts, t + j)
            table[places[j] : places[j] + len(first) * len(second)] = 0.0
        scatter(cells[t : t + 4], places, low, values, table)
        for j in range(min(4, len(cells) - t)):
            first, second = _pair(out, starts, t + j)
            for a in range(len(first)):
                row, total = table[places[j] + a * len(second) :], 0.0
                for b in range(len(second)):
                    total += row[b]
                    second[b] += row[b]
                first[a] += total


@kernel
def _pair(values: Floats, starts: Ints, pair: int) -> tuple[Floats, Floats]:
    low, middle, high = starts[2 * pair], starts[2 * pair + 1], starts[2 * pair + 2]
    return values[low:middle], values[middle:high]


@kernel
def pair_up(first: Ints, second: Ints, levels: int, out: Ints) -> None:
    for i in range(len(out)):
        out[i] = first[i] * levels + second[i]


@kernel
def split_pairs(cells: Ints, starts: Ints, out: Ints) -> None:
    for t in range(len(cells)):
        own, first, second = cells[t], out[2 * t], out[2 * t + 1]
        levels = starts[2 * t + 2] - starts[2 * t + 1]
        inverse = 2**20 // levels + 1  # exact for so few cells and levels, and it vectorises
        for i in range(len(own)):
            code = np.uint32(own[i] * inverse) >> np.uint32(20)
            first[i], second[i] = code, own[i] - code * levels


@kernel
def pick(columns: Ints, values: Floats, out: Floats) -> None:
    """out = values[columns], with 0 for a column past the last."""
    for i in range(len(columns)):
        out[i] = values[np.uint32(columns[i])] if columns[i] < len(values) else 0.0


@kernel
def add_at(columns: Ints, values: Floats, out: Floats) -> None:
    """out[columns] += values, but for a column past the last."""
    for i in range(len(columns)):
        if columns[i] < len(out):
            out[np.uint32(columns[i])] += values[i]


@kernel
def renumber(codes: Ints, starts: Ints, columns: Ints, out: Ints) -> None:
    for t in range(len(codes)):
        own, target, new = codes[t], out[t], columns[starts[t] :]
        for i in range(len(own)):
            target[i] = new[own[i]]


@kernel
def count_pairs(down: Ints, across: Ints, weights: Floats, out: Floats) -> None:
    """For each row and term s, add the weight at (down[s], across[t]) for all later terms t.

    The term with itself gets half of it. A term whose `down` is all out's last row is skipped.
    """
    terms = len(across)
    for s in range(terms):
        own, same = down[s], across[s]
        for row in own:
            if row != len(out) - 1:
                break
        else:
            continue
        for i in range(len(weights)):
            out[own[i], same[i]] += weights[i] / 2
        for t in range(s + 1, terms - 2, 3):  # the cells of a fourth would not fit the cache
            a, b, c = across[t], across[t + 1], across[t + 2]
            for i in range(len(weights)):
                cells, weight = out[own[i]], weights[i]
                cells[a[i]] += weight
                cells[b[i]] += weight
                cells[c[i]] += weight
        for t in range(terms - (terms - s - 1) % 3, terms):
            a = across[t]
            for i in range(len(weights)):
                out[own[i], a[i]] += weights[i]
