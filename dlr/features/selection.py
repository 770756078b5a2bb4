"""Which terms the user's list stands for, and which columns `*` should leave out."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlr.arrays import Floats
from dlr.data.schema import kind, parent_struct
from dlr.data.source import Source
from dlr.errors import InputError
from dlr.features import language
from dlr.features.bins import Bin
from dlr.features.survey import Survey, sampling_stride
from dlr.features.term import Term
from dlr.features.values import MISSING
from dlr.settings import Settings

MAX_TERMS = 20_000
IDENTIFIER = "nearly unique text, so an identifier"
_FEW_ROWS = 20  # with fewer, all values differing says nothing
_REPEATS = 0.05  # an identifier repeats in at most this share of the rows
_LEFT_OUT = {"a date or time", "a list", "nested", "empty"}
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|key)$|^unnamed: \d+$)|[a-z]I[dD]$")
_SIGNS = r"[-+\x{2212}(\s$€£¥]*"
_AMOUNT = rf"^{_SIGNS}(\d[\d.,'’\s\x{{a0}}\x{{202f}}]*|[.,]\d+)([eE][-+]?\d+)?[-)\s\x{{a0}}%$€£¥]*$"
_CODE = (
    r"^\d+$|\d\.\d{1,2}\.\d|\d\.\d+\.\d+\.\d|\d[\s\x{a0}]\d{1,2}\b|\d[\s\x{a0}]\d{4}|^\+[\d\s]+$"
)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"(?i)^\s*(\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d{4}/\d\d?/\d\d?"
    rf"|(\d\d?[-. ]+{_MONTH}|{_MONTH}[. ]+\d\d?)[-., ]+\d\d(\d\d)?)($|[\sT,])"
)
_ISO_DATE = r"^\d{4}-\d\d-\d\d($|[ T])"
_NO_VALUE = r"(?i)^\s*(#?n/?a|nan|null|none|nil|missing|[?.\x{2013}\x{2014}-]*|#\w+[!?/].*)\s*$"


@dataclass
class Selection:
    terms: list[Term]
    starred: set[str] = field(default_factory=set)  # names of the terms that came from `*`
    bare: set[str] = field(default_factory=set)  # those, and the ones given as a plain name
    left_out: dict[str, str] = field(default_factory=dict)  # each column, with the reason

    usual_method: str = "quantile"
    survey: Survey | None = None
    asked: dict[str, Bin] = field(default_factory=dict)  # by the text of the bin with its edges

    def learn(self, term: Bin) -> Bin:
        assert self.survey is not None
        learnt = term.learnt(*self.survey.sample(term.column))
        self.asked.setdefault(learnt.unpenalised().text(), term)
        return learnt

    def rebinned(self, term: Bin, bins: int) -> Bin:
        """The term with at most this many bins."""
        if term.intervals <= bins:
            return term
        if self.survey is None or term.column not in self.survey.samples:
            return term.but(edges=(term.edges or ())[:: -(-term.intervals // bins)][: bins - 1])
        return self.learn(term.but(edges=None, bins=bins, method="quantile"))

    def texts(self, rows: int) -> list[str]:
        """The terms as options, with numbers of bins where a new run would draw the same edges."""
        binned = {p.column for t in self.terms for p in t.walk() if isinstance(p, Bin)}
        sampled = len(self.survey.samples) if self.survey else 0
        same_sample = sampling_stride(rows, len(binned)) == sampling_stride(rows, sampled)

        def as_asked(term: Term) -> Term:
            asked = self.asked.get(term.unpenalised().text())
            if asked is None or asked.edges is not None or not same_sample:
                return term
            method = None if asked.method == "quantile" == self.usual_method else asked.method
            return term.but(edges=None, bins=asked.bins, method=method, min_share=asked.min_share)

        return [term.rebuilt(as_asked).text() for term in self.terms]

    def leave_out(self, term: Term, reason: str) -> None:
        self.terms = [other for other in self.terms if other is not term]
        self.left_out[term.column] = reason


def select(source: Source, settings: Settings, reserved: tuple[str, ...] = ()) -> Selection:
    roles = (settings.target, settings.weight, settings.offset, settings.trials)
    for name in (*roles, *settings.exclude):
        if name is not None and not (name in settings.exclude and name in source.schema):
            source.type_of(name)
    if len(settings.features) > MAX_TERMS:
        raise InputError(f"{len(settings.features):,} terms is past the limit of {MAX_TERMS:,}")
    texts = list(dict.fromkeys(settings.features))
    given = {text: language.parse(text, source, settings) for text in texts if text != "*"}
    for term in given.values():
        if settings.target in term.columns:
            raise InputError(f'{term.text()} uses the target "{settings.target}"')
    taken = {*roles, *reserved, *settings.exclude, *(term.column for term in given.values())}
    selection = Selection([], usual_method=settings.binning)
    for text in texts:
        terms = [given[text]] if text != "*" else _star(source, settings, taken, selection)
        selection.terms += terms
        selection.bare |= {t.name for t in terms if text in ("*", t.column)}
    selection.terms = _named_apart(selection.terms)
    return selection


def _star(
    source: Source, settings: Settings, taken: set[str | None], into: Selection
) -> list[Term]:
    terms = []
    for column, type_ in source.schema.items():
        if column in taken or parent_struct(source.schema, column):
            continue
        if column.startswith(("__index_level_", "__null_dask_index__")):
            into.left_out[column] = "a pandas index"
        elif kind(type_) in _LEFT_OUT and column not in source.conflicts:
            into.left_out[column] = kind(type_)
        else:
            terms.append(language.parse(column, source, settings))
    into.starred = {term.name for term in terms}
    return terms


def _named_apart(terms: list[Term]) -> list[Term]:
    """A second term on a column goes by its full text, so that all names differ."""
    used = Counter({"intercept": 1})
    named = []
    for term in {term.text(): term for term in terms}.values():
        named.append(term.but(alias=term.text()) if used[term.name] else term)
        used[term.name] += 1
    return named


def is_identifier(distinct: int, looked_at: int, rows: int) -> bool:
    """Whether text is nearly unique. A part of the rows shows only that part of the repeats."""
    repeats = (looked_at - distinct) / max(looked_at, 1) * rows / max(looked_at, 1)
    return looked_at >= _FEW_ROWS and repeats <= _REPEATS


def is_row_number(column: str, sample: Floats, rows: int) -> bool:
    """Whole numbers that all differ, and that leave few gaps or have the name of a key."""
    if len(sample) < _FEW_ROWS or not (np.floor(sample) == sample).all():
        return False
    gapless = np.ptp(sample) <= (1 + _REPEATS) * rows
    return bool(gapless or _ID_NAME.search(column)) and bool(np.diff(np.sort(sample)).all())


def refuse_numbers_in_text(column: str, labels: pa.Array, origin: str) -> None:
    """Text that is mostly amounts or dates would silently become a level for each."""
    labels = labels.filter(pc.not_equal(labels, MISSING))
    _refuse_dates_in_text(column, labels, origin)
    amounts = labels.filter(pc.match_substring_regex(labels, _AMOUNT))
    blanks = labels.filter(pc.match_substring_regex(labels, _NO_VALUE))
    if 2 * len(amounts) <= len(labels) - len(blanks):
        return
    decimals = amounts.filter(pc.invert(pc.match_substring_regex(amounts, _CODE)))
    codes = pc.any(pc.match_substring_regex(amounts, r"^0\d")).as_py()
    if 10 * len(decimals) < len(amounts) and (codes or not len(blanks) + len(decimals)):
        return
    others = labels.filter(pc.invert(pc.is_in(labels, amounts)))
    odd = decimals.filter(pc.invert(pc.match_substring_regex(decimals, r"^-?\d*\.?\d+$")))
    example = next(some[0] for some in (odd, blanks, others, decimals) if len(some))
    raise InputError(
        f'{origin}: column "{column}" is text that looks like numbers, such as "{example}"; store '
        f'it as plain numbers, or write cat("{column}") if levels are meant'
    )


def _refuse_dates_in_text(column: str, labels: pa.Array, origin: str) -> None:
    odd = labels.filter(pc.match_substring_regex(labels, _DATE))
    if 2 * len(odd) <= len(labels):  # then perhaps ISO dates, with a stray such as "Total"
        odd = labels.filter(pc.invert(pc.match_substring_regex(labels, _ISO_DATE)))
        if not 0 < 2 * len(odd) < len(labels):
            return
    raise InputError(
        f'{origin}: column "{column}" is text that looks like dates, and has "{odd[0]}"; write '
        f'them all as YYYY-MM-DD, exclude it, or write cat("{column}") if levels are meant'
    )
