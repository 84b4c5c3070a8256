"""Builds the cattrs converters that read snapshots, messages and settings."""

from collections.abc import Callable
from typing import Any

import cattrs
from attrs import asdict

from .worktree import Target


def _exactly(*accepted: type) -> Callable[[Any, type], Any]:
    """Returns a cattrs hook that refuses a value unless its type is one of `accepted`."""

    def structure(value: Any, wanted: type) -> Any:
        if type(value) not in accepted:
            raise TypeError(f"{value!r:.40} is not a {wanted.__name__}")
        return wanted(value)

    return structure


def strict_converter(*, forbid_extra_keys: bool = False, exact_scalars: bool = False) -> cattrs.Converter:
    """Returns a converter that takes only a number for a float.

    Left alone, cattrs converts anything to a str, bool or int, so that None becomes "None" and "false"
    becomes True. `exact_scalars` refuses that, and allows only what can't be misread, such as 1 for true.
    Requests ask for it. Stored records and a model's tool calls don't, so that "3" is still read as 3.
    """
    converter = cattrs.Converter(forbid_extra_keys=forbid_extra_keys)
    if exact_scalars:
        converter.register_structure_hook(str, _exactly(str, int))
        converter.register_structure_hook(bool, _exactly(bool, int, type(None)))
        converter.register_structure_hook(int, _exactly(int))
    converter.register_structure_hook(float, _exactly(int, float))
    # A local branch is stored as its name alone.
    converter.register_structure_hook(
        Target, lambda value, _: Target(**value) if isinstance(value, dict) else Target(value or "")
    )
    converter.register_unstructure_hook(
        Target, lambda target: asdict(target) if target.remote else target.branch or None
    )
    return converter


def explain(error: Exception) -> str:
    """Returns what cattrs found wrong with a value, in one line."""
    return "; ".join(cattrs.transform_error(error))
