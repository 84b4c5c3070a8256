"""A refusal in a form that can be stored, for an answer that must outlast the supervisor."""

from typing import Any

from attrs import Factory, frozen

from .errors import Code, Refusal


@frozen
class Failure:
    text: str
    code: Code = Code.REFUSED
    details: dict[str, Any] = Factory(dict)

    @classmethod
    def of(cls, refusal: Refusal) -> "Failure":
        return cls(str(refusal), refusal.code, refusal.details)

    def as_refusal(self) -> Refusal:
        return Refusal(self.text, self.code, **self.details)
