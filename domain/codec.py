"""The cattrs converter behind snapshots, messages and settings."""

from collections.abc import Callable
from typing import Any

import cattrs


def _exactly(*accepted: type) -> Callable[[Any, type], Any]:
    def structure(value: Any, wanted: type) -> Any:
        if type(value) not in accepted:
            raise TypeError(f"{value!r:.40} is not a {wanted.__name__}")
        return wanted(value)

    return structure


def strict_converter(*, forbid_extra_keys: bool = False) -> cattrs.Converter:
    """Left alone, cattrs turns None into "None" and "false" into True."""
    converter = cattrs.Converter(forbid_extra_keys=forbid_extra_keys)
    for plain in (str, bool, int):
        converter.register_structure_hook_func(lambda t, plain=plain: t is plain, _exactly(plain))  # type: ignore[misc]
    converter.register_structure_hook(float, _exactly(int, float))
    return converter


def explain(error: Exception) -> str:
    return "; ".join(cattrs.transform_error(error))
