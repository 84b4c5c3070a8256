"""The requests that scripts make most often, written out as JSON.

Each is also a class in messages/, and a test holds the two together. Importing those classes takes longer
than all else that `show` or `run` does.
"""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from ..domain.environment import Environment
from .frames import Askable, Json, Result

if TYPE_CHECKING:
    from .results import RowJson, SetUpOfferJson


class _Written(Askable[Result]):
    def __init__(self, kind: str, **fields: object) -> None:
        self._body = {"type": kind, **fields}

    def as_json(self) -> Json:
        return self._body


def hello(environment: Environment) -> Askable[None]:
    return _Written("hello", environment=asdict(environment))


def show(session: str) -> Askable["RowJson"]:
    return _Written("show", session=session)


def watch(sessions: Sequence[str] | None = None, *, archived: bool = False) -> Askable[None]:
    return _Written("watch", sessions=sessions, archived=archived)


def dispatch(task: Json) -> Askable["RowJson"]:
    return _Written("dispatch", task=task)


def dispatch_each(task: Json, items: dict[str, str]) -> Askable["RowJson"]:
    return _Written("dispatch_each", task=task, items=items)


def offer_set_up(cwd: str) -> Askable["SetUpOfferJson | None"]:
    return _Written("offer_set_up", cwd=cwd)
