"""Asks Pi which theme, skills and prompt templates the user has in a directory.

Pi finds these in settings, packages and trusted projects, and works the system theme out from the
terminal's colours. Rather than imitate that, extension/inquiry.ts has Pi's own code do it.
"""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import trio
from attrs import Factory, frozen

from ..domain.environment import Environment, TerminalColours
from ..domain.errors import Refusal
from .folders import agent_folder
from .launch import EXTENSION, pi_command
from .messages import Record, mapping, string
from .preferences import headless_trust, read_json

_PATIENCE_SECONDS = 30
_FLAGS = ("--mode", "rpc", "--no-session", "--offline", "--no-extensions", "--no-approve")


@frozen
class PiSetup:
    # This maps the name of each skill and template, as it is typed after a slash, to its description.
    commands: dict[str, str] = Factory(dict)
    # These map Pi's name for each colour to its escape sequence: outside a box, and inside one.
    plain: dict[str, str] = Factory(dict)
    boxed: dict[str, str] = Factory(dict)


async def ask_pi(environment: Environment, directory: str, terminal: TerminalColours) -> PiSetup | None:
    """Returns None if Pi is missing, fails or takes too long. It costs one start of Pi."""
    folder = agent_folder(environment)
    question = {
        "cwd": directory,
        "agentDir": str(folder),
        "trusted": headless_trust(folder, directory),
        "terminal": _as_channels(terminal),
    }
    try:
        with TemporaryDirectory(prefix="agent-board-") as scratch, trio.fail_after(_PATIENCE_SECONDS):
            Path(scratch, "question.json").write_text(json.dumps(question))
            await trio.run_process(
                [*pi_command(environment), *_FLAGS, "--extension", str(EXTENSION / "inquiry.ts")],
                cwd=scratch,
                env={**environment.variables, "PI_CODING_AGENT_DIR": scratch},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            answer = read_json(Path(scratch, "answer.json"))
    except (OSError, Refusal, subprocess.CalledProcessError, trio.TooSlowError):
        return None
    return PiSetup(*(_texts(answer.get(part)) for part in ("commands", "plain", "boxed"))) if answer else None


def usual_sources(environment: Environment, directory: str) -> list[tuple[str, int]]:
    """Returns the files in which a user changes Pi's answer, each with the time of its last change."""
    folder = agent_folder(environment)
    files = [folder / "trust.json"]
    for place in (folder, Path(directory, ".pi")):
        files += [place / "settings.json", place / "skills", place / "prompts", *place.glob("themes/*.json")]
    return [(str(file), _changed_at(file)) for file in files]


def _changed_at(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0


def _as_channels(terminal: TerminalColours) -> Record:
    known = {}
    for name, colour in zip(("foreground", "background"), terminal, strict=True):
        channels = re.findall(r"[0-9a-f]+", (colour or "").lower().partition(":")[2])
        if len(channels) >= 3:
            levels = (round(255 * int(digits, 16) / (16 ** len(digits) - 1)) for digits in channels)
            known[name] = dict(zip("rgb", levels, strict=False))
    return known


def _texts(value: object) -> dict[str, str]:
    return {name: string(text) for name, text in mapping(value).items()}


class PiSetups:
    """Keeps Pi's answers, as each takes a start of Pi."""

    def __init__(self) -> None:
        # Each directory has Pi's last answer, and before it what that answer depended on.
        self._answers: dict[str, tuple[object, PiSetup | None]] = {}
        self._asking: dict[str, trio.Lock] = defaultdict(trio.Lock)

    async def of(self, environment: Environment, directory: str, colours: TerminalColours) -> PiSetup | None:
        """Returns None if Pi won't say. It is asked again once its settings or the terminal have changed."""
        async with self._asking[directory]:
            basis = (colours, environment.variables.get("COLORTERM"), usual_sources(environment, directory))
            known_for, setup = self._answers.get(directory, (None, None))
            if setup is None or known_for != basis:
                setup = await ask_pi(environment, directory, colours)
                self._answers[directory] = basis, setup
            return setup
