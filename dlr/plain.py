"""Results as JSON can hold them."""

from __future__ import annotations

import math
from typing import Any


def for_json(value: Any) -> Any:
    """With Python's own floats, and null for those that are not finite."""
    if isinstance(value, dict):
        return {key: for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [for_json(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
