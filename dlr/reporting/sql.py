"""A model as one SQL query over the raw table."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import reduce

import sqlglot
from sqlglot import exp

from dlr.errors import InputError, closest
from dlr.features.values import unquote
from dlr.model.effects import effects_of, intercepts
from dlr.model.fitted import Fitted
from dlr.model.scoring import needed_columns
from dlr.reporting.dialects import ALIASES, DIALECTS, Dialect
from dlr.reporting.scorecard import Scale
from dlr.reporting.sql_nodes import Sql, case, name, real, times, total
from dlr.reporting.sql_terms import SOURCE, Writer

MAX_COEFFICIENTS = 100_000  # each is a branch that a database must parse, and then try in turn
# Hart's rational form of the normal tail (Computer Approximations, 5666), good to 1e-15. Few
# databases have erf(). Highest power first.
_TAIL_ABOVE = (
    3.52624965998911e-2,
    0.700383064443688,
    6.37396220353165,
    33.912866078383,
    112.079291497871,
    221.213596169931,
    220.206867912376,
)
_TAIL_BELOW = (
    8.83883476483184e-2,
    1.75566716318264,
    16.064177579207,
    86.7807322029461,
    296.564248779674,
    637.333633378831,
    793.826512519948,
    440.413735824752,
)


def _horner(factors: Sequence[float]) -> str:
    return reduce(lambda inner, c: f"({inner} * ABS(:m) + {c}e0)", factors[1:], f"{factors[0]}e0")


_TAIL = f"EXP(-:m * :m / 2) * {_horner(_TAIL_ABOVE)} / {_horner(_TAIL_BELOW)}"
_MEANS = {  # of :m, the margin within ±700, since PostgreSQL fails on overflow and on underflow
    "logit": "1 / (1 + EXP(-:m))",
    "probit": "CASE WHEN :m > 37 THEN 1 WHEN :m < -37 THEN 0 "
    f"WHEN :m > 0 THEN 1 - {_TAIL} ELSE {_TAIL} END",
    "cloglog": "CASE WHEN :m > 6 THEN 1 ELSE 1 - EXP(-EXP(:m)) END",
    "log": "EXP(:m)",
    "identity": ":m",
    "inverse": "1 / :m",
}
_ALL_ROWS = 2**63 - 1  # SQLite takes no OFFSET without a LIMIT
Layer = dict[str, Sql]


def to_sql(
    model: Fitted, dialect: str, table: str, keep: Sequence[str], points: Scale | None
) -> str:
    dialect = ALIASES.get(dialect.lower(), dialect.lower())
    if dialect not in DIALECTS:
        raise InputError(f'there is no dialect "{dialect}"; {closest(dialect, DIALECTS)}')
    if model.coef.size > MAX_COEFFICIENTS:
        found = (
            f"{model.coef.size:,} coefficients is past the limit of {MAX_COEFFICIENTS:,} for SQL"
        )
        raise InputError(f"{found}; pool levels with --min-count, or export to csv and join on it")
    writer = Writer(dialect, model.facts.column_types)
    effects = {each.term.name: writer.effect(each) for each in effects_of(model)}
    with writer.refusing("the offset"):
        offset = (
            [writer.passed_on(writer.number(model.target.offset))] if model.target.offset else []
        )
    with writer.refusing("--keep"):
        kept = {column: writer.passed_on(writer.raw(column)) for column in keep}
    passed = {value.name: value for value in kept.values()}
    margins = {
        f"m{k}": exp.cast(
            total([real(base), *(f(k) for f in effects.values()), *(o.copy() for o in offset)]),
            "double",
        )
        for k, base in enumerate(intercepts(model))
    }
    scores: Layer = {}
    if points:
        base = points.base_points(model)
        scores = {
            f"points_{term}": times(points.factor, exp.Paren(this=f(0)))
            for term, f in effects.items()
        }
        shift = real(base - points.factor * intercepts(model)[0])
        scores = {"points": total([shift, times(points.factor, margins["m0"].copy())])} | scores
    stored = {f"p{i}": value for i, value in enumerate(scores.values())}
    carried = passed | {label: name(label) for label in stored}
    *middle, results = _outputs(model, list(margins))
    results |= dict(zip(scores, map(name, stored), strict=True))
    layers = [
        writer.inputs,
        writer.levels,
        passed | margins | stored,
        *(carried | each for each in middle),
    ]
    traits = DIALECTS[dialect]
    fold = str.lower if traits.folds_case else str
    taken = set(map(fold, results))
    last = {f"{c}_input" if fold(c) in taken else c: value for c, value in kept.items()} | results
    for names in ([*needed_columns(model), *keep], last) if traits.folds_case else ():
        _refuse_twins(names, dialect)
    layers.append(_plainly_named(last) if traits.plain_names else last)
    if traits.most_columns and (widest := max(map(len, layers))) > traits.most_columns:
        limit = f"{dialect} allows {traits.most_columns:,}"
        raise InputError(f"the query needs {widest:,} columns, and {limit}; use fewer terms")
    return _query(layers, table, traits).sql(dialect, pretty=True, copy=False) + "\n"


def _refuse_twins(names: Iterable[str], dialect: str) -> None:
    seen: dict[str, str] = {}
    for each in names:
        if (twin := seen.setdefault(each.lower(), each)) != each:
            raise InputError(f'{dialect} takes "{twin}" and "{each}" for one column; rename one')


def _plainly_named(layer: Layer) -> Layer:
    renamed: Layer = {}
    for label, value in layer.items():
        plain = re.sub(r"[^\w %&=+:'<>#|-]", "_", label)
        while plain in renamed:
            plain += "_"
        renamed[plain] = value
    return renamed


def _query(layers: list[Layer], table: str, traits: Dialect) -> Sql:
    steps = table.split(".")
    if not 0 < len(steps) <= 3 or not all(steps):
        raise InputError(f'--table must be a name, or schema.name; not "{table}"')
    path = dict(zip(("this", "db", "catalog"), reversed(steps), strict=False))
    source: Sql = exp.Table(
        **{part: exp.to_identifier(text, quoted=True) for part, text in path.items()},
        alias=exp.TableAlias(this=exp.to_identifier(SOURCE, quoted=True)),
    )
    tables = []
    for number, layer in enumerate(layers, 1):
        values = [exp.alias_(value, label, quoted=True) for label, value in layer.items()]
        select = exp.Select(expressions=values or [exp.alias_(exp.Literal.number(1), "one")]).from_(
            source, copy=False
        )
        tables.append((f"dlr_step_{number}", select))
        source = exp.table_(tables[-1][0])
    *steps_before, (_, query) = tables
    for label, select in steps_before:
        if traits.fenced:
            select = select.limit(_ALL_ROWS, copy=False).offset(0, copy=False)
        query = query.with_(label, select, copy=False)
    return query


def _formula(text: str, margin: Sql) -> Sql:
    formula = exp.replace_placeholders(sqlglot.parse_one(text), m=margin)
    for division in formula.find_all(exp.Div):
        division.set("typed", True)  # its sides are floats already, and need no cast
    return formula


def _bounded(value: Sql) -> Sql:
    ends = [(exp.GT, 700), (exp.LT, -700)]
    return case(
        [(test(this=value.copy(), expression=real(end)), real(end)) for test, end in ends], value
    )


def _exp(value: Sql) -> Sql:
    return exp.Exp(this=_bounded(value))


def _outputs(model: Fitted, margins: list[str]) -> list[Layer]:
    """The layers from the margins to the predictions and the label."""
    labels = (
        [exp.convert(value) for value in model.class_values.to_pylist()]
        if model.target.classes
        else []
    )
    if model.target.family == "multinomial":
        return _of_classes(model, margins, labels)
    link = model.family.link_name
    margin = name("m0") if link in ("identity", "inverse") else _bounded(name("m0"))
    last = {"prediction": name("mean")}
    if labels:
        tests = (
            kind(this=name("mean"), expression=real(model.threshold)) for kind in (exp.LT, exp.GTE)
        )
        last["label"] = case(zip(tests, labels, strict=True), exp.Null())
    return [{"m": margin}, {"mean": _formula(_MEANS[link], name("m"))}, last]


def _of_classes(model: Fitted, margins: list[str], labels: list[Sql]) -> list[Layer]:
    """Each class gets a share, in a way that can't overflow; those are then made to add up to 1."""
    family, classes = model.family, range(len(labels))

    def minus(a: int, b: int) -> Sql:
        return exp.Sub(this=name(margins[a]), expression=name(margins[b]))

    if family.name == "softmax":
        against = [[minus(j, i) for j in classes if j != i] for i in classes]
    elif family.name == "ovr":
        against = [[exp.Neg(this=name(margins[i]))] for i in classes]
    else:
        against = [[] for _ in classes]
        for margin, (earlier, later) in zip(margins, family.contests.T, strict=True):  # type: ignore[attr-defined]
            against[earlier].append(name(margin))
            against[later].append(exp.Neg(this=name(margin)))
    shares = {
        f"s{i}": _formula("1 / (1 + :m)", total(list(map(_exp, odds))))
        for i, odds in enumerate(against)
    }
    whole = exp.Paren(this=total([name(share) for share in shares]))
    means = {
        f"prediction_{unquote(label)}": exp.Div(
            this=name(share), expression=whole.copy(), typed=True
        )
        for label, share in zip(model.target.classes, shares, strict=True)
    }
    favoured = [
        times(f, name(share))
        for f, share in zip(model.favour or [1] * len(labels), shares, strict=True)
    ]
    wins = (
        exp.and_(
            *(
                exp.GTE(this=favoured[i].copy(), expression=other.copy())
                for other in favoured[i + 1 :]
            )
        )
        for i in classes[:-1]
    )
    return [shares, means | {"label": case(zip(wins, labels, strict=False), labels[-1])}]
