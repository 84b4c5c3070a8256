"""Reads the store of pi-agent-board, the Node extension, for `import`. Its files are never changed."""

import json
from pathlib import Path
from typing import Any

from attrs import frozen

from ..domain.errors import Code, Refusal
from ..domain.session.state import State


@frozen
class NodeBoardView:
    """One of the Node board's rows, which it calls views."""

    id: str
    name: str | None
    cwd: str
    source_cwd: str
    session_file: str
    worktree: str | None
    model: str | None
    pinned: bool
    archived: bool
    read_only: bool
    state: State
    last_text: str | None
    question: str | None
    error: str | None
    created_at: float | None
    updated_at: float | None


def has_views(folder: Path) -> bool:
    return any(folder.glob("views/*/meta.json"))


def read_views(folder: Path) -> tuple[list[NodeBoardView], list[str]]:
    """Returns the rows, and a reason for each that was left out.

    The store's roster.json omits archived rows, so the folders under views/ are read instead.
    """
    if not (folder / "views").is_dir():
        raise Refusal(
            f"{folder} has no views/ folder. Give the Node board's store, usually ~/.pi/agent/agent-board.",
            Code.INVALID,
        )
    views, skipped = [], []
    for each in sorted(path for path in (folder / "views").iterdir() if path.is_dir()):
        try:
            views.append(_view(each))
        except (OSError, ValueError, LookupError, TypeError) as error:
            skipped.append(f"{each.name}: its files can't be read ({type(error).__name__}: {error})")
    return views, skipped


def _view(folder: Path) -> NodeBoardView:
    meta = _load(folder / "meta.json")
    state = _load(folder / "state.json") if (folder / "state.json").exists() else {}
    # The store may have been moved since the path was written.
    recorded = Path(meta["sessionFile"])
    moved = folder.parents[1] / "sessions" / recorded.name
    return NodeBoardView(
        id=folder.name,
        name=_text(meta, "name"),
        cwd=str(Path(meta["cwd"])),
        source_cwd=_text(meta, "repoCwd") or meta["cwd"],
        session_file=str(moved if not recorded.exists() and moved.exists() else recorded),
        worktree=_text(meta, "worktreePath"),
        model=_text(meta, "defaultModel"),
        pinned=meta.get("pinned") is True,
        archived=meta.get("archived") is True,
        read_only=meta.get("writeCapable") is False,
        state=State(state.get("semanticState", "idle")),
        last_text=_text(state, "latestAssistantPreview") or _text(state, "summary"),
        question=_text(state, "question"),
        error=_text(state, "error"),
        created_at=_time(meta, "createdAt"),
        updated_at=_time(state, "lastActivityAt") or _time(meta, "updatedAt"),
    )


def _load(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text(encoding="utf-8-sig")))


def _text(fields: dict[str, Any], key: str) -> str | None:
    """Returns a field if it is text that is not blank."""
    return value if isinstance(value := fields.get(key), str) and value.strip() else None


def _time(fields: dict[str, Any], key: str) -> float | None:
    """Returns a field in milliseconds as seconds, if it is a plausible time."""
    return value / 1000 if isinstance(value := fields.get(key), int | float) and 0 < value < 1e14 else None
