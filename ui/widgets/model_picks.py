"""The models that a picker offers."""

from ...protocol.starting import ModelsJson
from .dialogs import Pick, matching


def model_picks(models: ModelsJson, typed: str, *further: Pick) -> list[Pick]:
    """Returns the matching models of Pi's `enabledModels`. Others are offered only if none of those match."""
    enabled = [Pick(name, name) for name in models["scoped"] or models["models"]]
    others = [Pick(name, name, "not enabled") for name in models["models"]]
    # Pi takes patterns too, and a project can add models of its own, so any text may be a model.
    as_typed = [Pick(typed.strip(), typed, "as typed")]
    return matching([*enabled, *further], typed) or matching(others, typed) or as_typed
