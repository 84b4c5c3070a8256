"""Shorthands for tests of providers' limits that run on the in-process `Tree`."""

import json
import time
from datetime import datetime

from agent_board.demo.model import Turn

LARGE, OTHER, SECOND = "scripted/large", "scripted/other", "second/model"
HOUR = 3600


def limit(tree, seconds, *models, error=None):
    """Has these models, or the default one, refuse every request for so long."""
    refusal, until = error or Turn("429 Usage limit reached", status=429), time.time() + seconds
    tree.pi.refuse = lambda model, _: (
        refusal if model in (models or [LARGE]) and time.time() < until else None
    )


def retry_after(seconds):
    return Turn("429 Usage limit reached", status=429, headers=(("Retry-After", str(seconds)),))


def save_default_model(tree):
    """Lets the board know a new session's model before its Pi has started."""
    settings = {"defaultProvider": "scripted", "defaultModel": "large"}
    (tree.home / "agent" / "settings.json").write_text(json.dumps(settings))


async def waiting(tree, session):
    """Waits until the session is held, with no Pi, and returns the seconds until its next try."""
    row = await tree.until(session, lambda row: row["retry_at"], state="queued", process="exited")
    return datetime.fromisoformat(row["retry_at"]).timestamp() - time.time()


async def readers(tree, count, **options):
    return [await tree.run(f"Task {number}.", read_only=True, **options) for number in range(count)]


async def all_settled(tree, *, within):
    def states():
        return {row["state"] for row in tree.rows()}

    await tree.clock.until(lambda: not states() & {"queued", "working"}, within=within)
    return states()
