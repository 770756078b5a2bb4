"""scikit-learn estimators. They take NumPy, SciPy and Dask arrays, and data frames."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from dlr import settings
from dlr.arrays import Floats
from dlr.engine.matrices import distinct, is_lazy, lazy_array
from dlr.errors import InputError
from dlr.features.matrix import as_matrix
from dlr.glm.family import Family
from dlr.workflows.matrix import fit_matrix
from dlr.workflows.train import check

_ARRAY = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}
_SHARED = ("solver", "tol", "memory_limit")


class _Estimator(BaseEstimator):  # type: ignore[misc]
    fit_intercept: bool
    max_iter: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _validated(self, X: Any, y: Any, **checks: Any) -> tuple[Any, Any]:
        if not is_lazy(X):
            return validate_data(self, X, np.asarray(y) if is_lazy(y) else y, **_ARRAY, **checks)
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None")
        return self._features(X, reset=True), _vector(y, None)

    def _features(self, X: Any, reset: bool = False) -> Any:
        if not is_lazy(X):
            return validate_data(self, X, reset=reset, **_ARRAY)
        if X.ndim != 2:
            raise InputError(f"X must have two dimensions, not {X.ndim}")
        array = lazy_array(X)
        like = X._meta if hasattr(X, "columns") else np.empty((0, array.shape[1]))
        validate_data(self, like, reset=reset, skip_check_array=True)
        return array

    def _fit(
        self, X: Any, vectors: tuple[Any, Any, Any], options: dict[str, Any], **more: Any
    ) -> Floats:
        """Returns the coefficients (K, 1 + features)."""
        options |= {name: getattr(self, name) for name in _SHARED} | {"max_passes": self.max_iter}
        chosen = settings.parse(options | {"target": "y", "standardize": False, "se": "none"})
        check(chosen)
        y, weight, offset = vectors
        model = fit_matrix(
            X, (y, _vector(weight, X), _vector(offset, X)), chosen, self.fit_intercept, **more
        )
        if not model.facts.converged:
            warnings.warn("; ".join(model.facts.notes), ConvergenceWarning, stacklevel=3)
        self.family_: Family = model.family
        self.n_iter_ = model.facts.passes
        return np.nan_to_num(model.coef)

    def _apply(self, X: Any, finish: Callable[[Floats], Any], offset: Any = None) -> Any:
        """`finish` of the margins (K, rows). A Dask array gives a lazy one."""
        check_is_fitted(self)
        X = self._features(X)
        work = partial(
            _of_margins, finish, np.atleast_2d(self.coef_), np.reshape(self.intercept_, (-1, 1))
        )
        if not is_lazy(X):
            return work(X, _vector(offset, X))
        if offset is not None:
            raise InputError("with a Dask array, multiply the prediction by the exposure instead")
        like = work(np.empty((0, X.shape[1])))
        if like.ndim == 1:
            return X.map_blocks(work, drop_axis=1, meta=like, dtype=like.dtype)
        return X.map_blocks(work, chunks=(X.chunks[0], like.shape[1:]), meta=like, dtype=like.dtype)


def _of_margins(
    finish: Callable[[Floats], Any], coef: Floats, intercept: Floats, X: Any, offset: Any = None
) -> Any:
    margins = (as_matrix(X) @ coef.T).T + intercept
    return finish(margins if offset is None else margins + offset)


def _vector(values: Any, X: Any) -> Any:
    if values is None:
        return None
    if is_lazy(values) and (X is None or is_lazy(X)):
        return lazy_array(values)
    if X is None:
        return np.asarray(values)
    if np.isscalar(values):
        return np.full(X.shape[0], values, float)
    return check_array(values, ensure_2d=False, dtype=float)


class LogisticRegression(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Minimises the same objective as scikit-learn's, with the same `C` and `l1_ratio`.

    `l2` and `l1`, where given, set the penalties directly, as in `dlr.train`. `max_iter` counts
    passes over the data. `multiclass` is softmax, ovr or ovo.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        l1_ratio: float = 0.0,
        l2: float | None = None,
        l1: float | None = None,
        fit_intercept: bool = True,
        class_weight: str | dict[Any, float] | None = None,
        multiclass: str = "softmax",
        solver: str = "auto",
        tol: float | None = None,
        max_iter: int | None = None,
        memory_limit: str | int | None = None,
    ) -> None:
        self.C, self.l1_ratio, self.l2, self.l1 = C, l1_ratio, l2, l1
        self.fit_intercept, self.class_weight, self.multiclass = (
            fit_intercept,
            class_weight,
            multiclass,
        )
        self.solver, self.tol, self.max_iter, self.memory_limit = (
            solver,
            tol,
            max_iter,
            memory_limit,
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = self._validated(X, y)
        self.classes_ = distinct(y) if is_lazy(y) else np.unique(y)
        check_classification_targets(self.classes_ if is_lazy(y) else y)
        if len(self.classes_) < 2:
            raise InputError(f"y has only one class, {self.classes_[0]}; there is nothing to learn")
        strength = 0.0 if np.inf == self.C else 1 / settings.checked("C", settings.POSITIVE, self.C)
        ratio = settings.checked("l1_ratio", settings.PROBABILITY, self.l1_ratio)
        options: dict[str, Any] = {
            "l2": strength * (1 - ratio) if self.l2 is None else self.l2,
            "l1": strength * ratio if self.l1 is None else self.l1,
        }
        if len(self.classes_) > 2:
            options |= {"family": "multinomial", "multiclass": self.multiclass}
        weigh = None if self.class_weight is None else self._class_weights
        coef = self._fit(
            X, (y, sample_weight, None), options, classes=self.classes_, class_weights=weigh
        )
        self.intercept_, self.coef_ = coef[:, 0], coef[:, 1:]
        return self

    def _class_weights(self, mass: Floats) -> Floats:
        if isinstance(self.class_weight, dict):
            if unknown := [c for c in self.class_weight if c not in self.classes_.tolist()]:
                raise InputError(f"class_weight names {unknown}, which y does not have")
            return np.array([self.class_weight.get(name, 1.0) for name in self.classes_], float)
        settings.checked("class_weight", settings.choice("balanced"), self.class_weight)
        return np.divide(mass.sum() / len(mass), mass, out=np.zeros_like(mass), where=mass > 0)

    def decision_function(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._apply(X, partial(_decisions, self.family_))

    def predict_proba(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._apply(X, partial(_probabilities, self.family_))

    def predict_log_proba(self, X: Any) -> Any:
        return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._apply(X, partial(_labels, self.family_, self.classes_))


def _decisions(family: Any, margins: Floats) -> Floats:
    return margins[0] if len(margins) == 1 else family.scores(margins).T


def _probabilities(family: Family, margins: Floats) -> Floats:
    if len(margins) > 1:
        return family.mean(margins)
    return np.column_stack([family.mean(-margins), family.mean(margins)])


def _labels(family: Family, classes: Any, margins: Floats) -> Any:
    decisions = _decisions(family, margins)
    return classes[(decisions > 0).astype(int) if decisions.ndim == 1 else decisions.argmax(axis=1)]


class GLM(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A Gaussian, Poisson, Gamma or binomial regression; a binomial `y` is a share from 0 to 1.

    The penalties are those of `dlr.train`, on the sum of the loss: `l2` is scikit-learn's `alpha`
    times the number of rows. `max_iter` counts passes over the data.
    """

    def __init__(
        self,
        family: str = "gaussian",
        *,
        link: str | None = None,
        l2: float = 1.0,
        l1: float = 0.0,
        fit_intercept: bool = True,
        solver: str = "auto",
        tol: float | None = None,
        max_iter: int | None = None,
        memory_limit: str | int | None = None,
    ) -> None:
        self.family, self.link, self.l2, self.l1 = family, link, l2, l1
        self.fit_intercept = fit_intercept
        self.solver, self.tol, self.max_iter, self.memory_limit = (
            solver,
            tol,
            max_iter,
            memory_limit,
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family != "gaussian"
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        if self.family == "multinomial":
            raise InputError("for several classes, use dlr.LogisticRegression")
        X, y = self._validated(X, y, y_numeric=True)
        options = {name: getattr(self, name) for name in ("family", "link", "l2", "l1")}
        (coef,) = self._fit(X, (y, sample_weight, offset), options)
        self.intercept_, self.coef_ = float(coef[0]), coef[1:]
        return self

    def predict(self, X: Any, offset: Any = None) -> Any:
        check_is_fitted(self)
        return self._apply(X, self.family_.mean, offset)
