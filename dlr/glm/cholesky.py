"""Factors of symmetric matrices, made in place: a second copy of a Hessian may not fit."""

from __future__ import annotations

import numpy as np
import scipy

from dlr.arrays import Floats, Mask

_STRIP = 256
# With a unit diagonal, a pivot is the share of a column that earlier ones leave unexplained.
# Rounding in XᵀX is about 1e-16 times the columns, so anything below this is no real signal.
_ALIASED = 1e-11


class Cholesky:
    """Takes over the matrix. A singular one gets the least ridge that lets it be factored."""

    def __init__(self, matrix: Floats) -> None:
        self.scale = _to_unit_diagonal(matrix)
        for ridge in (0.0, *(10.0**power for power in range(-13, 4, 2))):
            np.fill_diagonal(matrix, 1 + ridge)
            self.factor, failed = scipy.linalg.lapack.dpotrf(
                matrix.T, lower=True, overwrite_a=True, clean=False
            )
            if not failed:
                return
            _mirror(matrix)  # LAPACK left the other triangle as it was
        raise FloatingPointError("the Hessian is not finite")

    def solve(self, vector: Floats) -> Floats:
        solution = scipy.linalg.lapack.dpotrs(self.factor, vector * self.scale, lower=True)[0]
        return np.asarray(solution * self.scale)

    def into_inverse(self) -> Floats:
        """Uses the factor up."""
        inverse: Floats = scipy.linalg.lapack.dpotri(self.factor, lower=True, overwrite_c=True)[0]
        _mirror(inverse)
        inverse *= self.scale
        inverse *= self.scale[:, None]
        return inverse.T


def _to_unit_diagonal(matrix: Floats) -> Floats:
    diagonal = matrix.diagonal()
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    matrix *= scale
    matrix *= scale[:, None]
    return np.asarray(scale)


def _mirror(matrix: Floats) -> None:
    """Copy the lower triangle onto the upper."""
    for low in range(0, len(matrix), _STRIP):
        high = low + _STRIP
        corner = matrix[low:high, low:high]
        corner[:] = np.tril(corner) + np.tril(corner, -1).T
        matrix[low:high, high:] = matrix[high:, low:high].T


def dependent_columns(gram: Floats) -> Mask:
    """Those that earlier columns determine, as R finds them. Uses the matrix up."""
    _to_unit_diagonal(gram)
    dependent = np.zeros(len(gram), bool)
    for low in range(0, len(gram), _STRIP):
        strip = gram[low : low + _STRIP, low:]
        strip -= gram[:low, low : low + _STRIP].T @ gram[:low, low:]
        for i, row in enumerate(strip):
            row[i:] -= strip[:i, i] @ strip[:i, i:]
            dependent[low + i] = row[i] < _ALIASED
            row[i:] *= 0 if dependent[low + i] else 1 / np.sqrt(row[i])
    return dependent
