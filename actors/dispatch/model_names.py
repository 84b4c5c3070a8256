"""Works out which of Pi's models a task or a person means."""

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.session.record import Session
from ...domain.text import one_line
from ...pi import preferences
from ...pi.folders import agent_folder


def expected_model(session: Session, environment: Environment, models: list[str]) -> str | None:
    """Returns the model that a new session's Pi will start with, if that can be told without starting it."""
    if name := session.launch.model:
        found = preferences.named_models(name, models)
        return found[0] if len(found) == 1 else None
    model = preferences.starting_model(agent_folder(environment), session.work.cwd, models)
    return model if model in models else None


def model_named(name: str, models: list[str]) -> str:
    """Returns the one model that a name means, as provider/id, or refuses. Empty `models` are unknown."""
    found = preferences.named_models(name, models) if name.strip() else []
    if len(found) == 1:
        return found[0]
    if found:
        raise Refusal(
            f"“{one_line(name)}” could be {one_line(', '.join(found), 300)}. Name one of them.", Code.INVALID
        )
    if not models and "/" in name:
        return name
    raise Refusal(
        f"Pi has no model “{one_line(name)}” that it can use. See `pi --list-models`.", Code.INVALID
    )
