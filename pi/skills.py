"""Reads the skills that ship with the extension. They are also the instructions for a card's phases."""

from .launch import EXTENSION


def skill_text(name: str) -> str:
    """Returns a skill's text without its front matter."""
    return (EXTENSION / "skills" / name / "SKILL.md").read_text(encoding="utf-8").split("---\n", 2)[2].strip()
