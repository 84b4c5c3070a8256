"""Builds the cattrs converters that read snapshots, messages and settings."""

from collections.abc import Callable
from typing import Any

import cattrs


def _exactly(*accepted: type) -> Callable[[Any, type], Any]:
    """Returns a cattrs hook that refuses a value unless its type is one of `accepted`."""

    def structure(value: Any, wanted: type) -> Any:
        if type(value) not in accepted:
            raise TypeError(f"{value!r:.40} is not a {wanted.__name__}")
        return wanted(value)

    return structure


def strict_converter(*, forbid_extra_keys: bool = False, exact_scalars: bool = False) -> cattrs.Converter:
    """Returns a converter that takes only a number for a float.

    With `exact_scalars` it also refuses a str, bool or int of another type. Without it, cattrs converts
    those, so that None becomes "None" and "false" becomes True. Requests ask for it. Stored records and
    a model's tool calls don't, so that a number written as "3" is still read.
    """
    converter = cattrs.Converter(forbid_extra_keys=forbid_extra_keys)
    if exact_scalars:
        for scalar in (str, bool, int):
            converter.register_structure_hook(scalar, _exactly(scalar))
    converter.register_structure_hook(float, _exactly(int, float))
    return converter


def explain(error: Exception) -> str:
    """Returns what cattrs found wrong with a value, in one line."""
    return "; ".join(cattrs.transform_error(error))
