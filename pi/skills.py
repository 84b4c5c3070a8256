"""The phases of a card. The skills that ship with the extension are their only text."""

from .launch import EXTENSION


def skill_text(name: str) -> str:
    return (EXTENSION / "skills" / name / "SKILL.md").read_text(encoding="utf-8").split("---\n", 2)[2].strip()
