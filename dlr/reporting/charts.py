"""The geometry of the report's charts. The template draws it as SVG, and escapes all text."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dlr.arrays import Floats
from dlr.syntax import shortened

_LEFT, _RIGHT, _TOP = 54, 14, 10
_POINTS = 200  # of a curve: finer than the eye, and small in the file
_LABELS = 40
_FLAT, _NOISE = 1e-5, 1e-12  # relative and absolute: a narrower span would magnify rounding


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    start: float  # in pixels
    end: float

    def __call__(self, values: Any) -> Any:
        share = (np.clip(values, self.low, self.high) - self.low) / (self.high - self.low)
        return np.round(self.start + share * (self.end - self.start), 1)

    def ticks(self, most: int = 5) -> list[tuple[float, str]]:
        rough = (self.high - self.low) / most
        power = 10.0 ** math.floor(math.log10(rough))
        for step in power * np.array([10, 5, 2, 1, 0.5]):
            values = np.arange(math.ceil(self.low / step - 1e-9), self.high / step + 1e-9) * step
            if len(values) > most / 2:  # one tick alone gives no scale
                break
        return [(float(self(value)), _short(value)) for value in values]


def _short(value: float) -> str:
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e4, "k")):
        if size <= abs(value) < 1e12:
            return f"{value / min(size, 1e3 if letter == 'k' else size):.6g}{letter}"
    return f"{value + 0.0:.6g}"


def span_of(*arrays: Any, pad: float = 0.05) -> tuple[float, float]:
    values = np.concatenate([np.ravel(array) for array in arrays])
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    if high - low <= _FLAT * abs(high) or high - low < _NOISE:
        margin = 0.05 * abs(high) if abs(high) > _NOISE else 0.05
        return low - margin, high + margin
    margin = pad * (high - low)
    return low - margin * (low != 0), high + margin


@dataclass
class Chart:
    title: str
    x_name: str
    y_name: str
    x_span: tuple[float, float]
    y_span: tuple[float, float]
    width: int = 420
    height: int = 300
    bottom: int = 42
    labels: Sequence[str] | None = None  # of levels at x = 0, 1, ...; empty hides the axis
    marks: list[dict[str, Any]] = field(default_factory=list)
    legend: list[tuple[str, str]] = field(default_factory=list)

    @property
    def x(self) -> Axis:
        return Axis(*self.x_span, _LEFT, self.width - _RIGHT)

    @property
    def y(self) -> Axis:
        return Axis(*self.y_span, self.height - self.bottom, _TOP)

    @property
    def x_ticks(self) -> list[tuple[float, str]]:
        if self.labels is None:
            return self.x.ticks(6)
        every = -(-len(self.labels) // _LABELS) or 1
        return [
            (float(self.x(i)), shortened(self.labels[i], 22))
            for i in range(0, len(self.labels), every)
        ]

    def _path(self, xs: Any, ys: Any) -> str:
        known = np.isfinite(xs) & np.isfinite(ys)
        x, y = self.x(np.asarray(xs)[known]), self.y(np.asarray(ys)[known])
        if len(x) > _POINTS:  # evenly along the curve, so that corners survive
            length = np.concatenate([[0], np.cumsum(np.hypot(np.diff(x), np.diff(y)))])
            kept = np.unique([0, *np.searchsorted(length, np.linspace(0, length[-1], _POINTS))])
            x, y = x[kept], y[kept]
        return " ".join(f"{a:g},{b:g}" for a, b in zip(x, y, strict=True))

    def line(self, xs: Any, ys: Any, style: str = "c0", name: str | None = None) -> Chart:
        self.marks.append({"kind": "line", "points": self._path(xs, ys), "style": style})
        return self._named(style, name)

    def band(self, xs: Any, lows: Floats, highs: Floats) -> Chart:
        outline = f"{self._path(xs, lows)} {self._path(xs[::-1], highs[::-1])}"
        self.marks.append({"kind": "band", "points": outline})
        return self

    def dots(self, xs: Any, ys: Any, style: str = "c0", name: str | None = None) -> Chart:
        known = np.isfinite(ys)
        path = "".join(
            f"M{x:g} {y:g}h0" for x, y in zip(self.x(xs[known]), self.y(ys[known]), strict=True)
        )
        self.marks.append({"kind": "path", "path": path, "style": f"dots {style}"})
        return self._named(style, name)

    def sticks(self, xs: Any, lows: Any, highs: Any, style: str, thickness: float) -> Chart:
        """Upright strokes: bars when thick, and error bars when thin."""
        known = np.isfinite(lows) & np.isfinite(highs)
        ends = zip(self.x(xs[known]), self.y(lows[known]), self.y(highs[known]), strict=True)
        path = "".join(f"M{x:g} {low:g}V{high:g}" for x, low, high in ends)
        self.marks.append(
            {"kind": "path", "path": path, "style": style, "width": round(thickness, 1)}
        )
        return self

    def _named(self, style: str, name: str | None) -> Chart:
        if name is not None:
            self.legend.append((style, name))
        return self
