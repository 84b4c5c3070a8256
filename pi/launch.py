"""Builds the command line that starts Pi for a session."""

import json
import shlex
import shutil
from collections.abc import Collection
from pathlib import Path

from ..domain.environment import Environment
from ..domain.errors import Code, Refusal
from ..domain.pi_tools import READ_ONLY_TOOLS
from ..domain.session.record import Session
from .folders import agent_folder, resolved, users_folder
from .preferences import headless_trust

INSTALL = "npm install -g @earendil-works/pi-coding-agent"
EXTENSION = Path(__file__).parent / "extension"
# The tools that each of these features adds.
_EXTRA_TOOLS = {
    "delegate": ("board_delegate", "board_children"),
    "intercom": ("board_report",),
    "team": ("board_team",),
    "reviewer": ("board_verdict",),
    "planner": ("board_plan",),
}


def pi_command(environment: Environment) -> list[str]:
    """Returns the words that run Pi: AGENT_BOARD_PI, or else `pi`. Refuses if it is not found."""
    chosen = environment.option("PI") or "pi"
    try:
        # A path with spaces is one word; anything else may carry arguments.
        words = [chosen] if "/" in chosen and resolved(chosen, environment).exists() else shlex.split(chosen)
        program, *arguments = words
    except ValueError as error:
        raise Refusal(
            f"AGENT_BOARD_PI is not a command ({error}). Set it to the path of pi.", Code.NOT_SET_UP
        ) from None
    if "/" in program:
        program = str(resolved(program, environment))
    if found := shutil.which(program, path=environment.variables.get("PATH")):
        return [found, *arguments]
    raise Refusal(
        f"Pi was not found as “{program}”. Install it with `{INSTALL}`, or set AGENT_BOARD_PI.",
        Code.NOT_SET_UP,
    )


def worker_command(session: Session, environment: Environment, *, hosted: bool) -> list[str]:
    """Returns the command for a session's Pi: interactive if `hosted`, and otherwise in RPC mode."""
    launch = session.launch
    command = [
        *pi_command(environment),
        *([] if hosted else ["--mode", "rpc"]),
        "--session",
        session.conversation.file,
    ]
    command += ["--extension", str(EXTENSION / "bridge.ts")]
    # Once there is a file it holds the model, which the user may have changed in Pi.
    if not session.conversation.audited_to:
        command += ["--model", launch.model] if launch.model else []
        command += ["--thinking", launch.thinking] if launch.thinking else []
    if launch.system_prompt:
        # With the newline it can't be the name of a file, which Pi would read instead.
        command += ["--system-prompt", f"{launch.system_prompt}\n"]
    if tools := _tools(session):
        command += ["--tools", ",".join(tools)]
    if launch.denied_tools:
        command += ["--exclude-tools", ",".join(launch.denied_tools)]
    withheld = {*launch.withheld, *(("approve", "context-files") if session.work.is_strangers else ())}
    command += [
        f"--no-{what}" for what in ("skills", "extensions", "context-files", "approve") if what in withheld
    ]
    return command + (_users_resources(session, environment, withheld) if session.work.is_in_replica else [])


def _users_resources(session: Session, environment: Environment, withheld: Collection[str]) -> list[str]:
    """Returns the flags that give Pi what the user has in their own agent folder, on their own machine."""
    folder, projects = (
        users_folder(agent_folder(environment), session.work.project),
        Path(session.work.cwd, ".pi"),
    )
    wanted = {
        "--skill": "skills" not in withheld and "skills",
        "--prompt-template": "prompts",
        # Pi prefers the project's to the user's.
        "--system-prompt": not (session.launch.system_prompt or (projects / "SYSTEM.md").exists())
        and "SYSTEM.md",
        "--append-system-prompt": not (projects / "APPEND_SYSTEM.md").exists() and "APPEND_SYSTEM.md",
    }
    found = {flag: folder / name for flag, name in wanted.items() if name and (folder / name).exists()}
    return [word for flag, path in found.items() for word in (flag, str(path))]


def bridge_features(session: Session, environment: Environment, *, hosted: bool) -> str:
    """Returns AGENT_BOARD_FEATURES, which tells extension/bridge.ts what to switch on."""
    features = [*_extras(session), *(["hosted"] if hosted else [])]
    if session.work.trust_as or hosted:
        trusted = headless_trust(agent_folder(environment), session.work.trust_as or session.work.cwd)
        features.append("trusted" if trusted and not session.work.is_strangers else "untrusted")
    return ",".join(features)


def stands_in(session: Session) -> str:
    """Returns AGENT_BOARD_STANDS_IN: as JSON, the worktree that a session is in and its source.

    For a replica, the folder with the user's own instructions follows.
    """
    work = session.work
    if not (work.trust_as and work.checkout):
        return ""
    origin = Path(work.trust_as)
    root = next((folder for folder in (origin, *origin.parents) if (folder / ".git").exists()), origin)
    given = [str(users_folder(root, work.project))] if work.is_in_replica else []
    return json.dumps([work.checkout, str(root), *given])


def _extras(session: Session) -> list[str]:
    launch = session.launch
    has = (launch.delegate, launch.intercom, launch.team, session.reviews, session.plan)
    return [extra for extra, is_on in zip(_EXTRA_TOOLS, has, strict=True) if is_on]


def _tools(session: Session) -> list[str]:
    """Returns the list for --tools, which is empty if Pi's default is wanted."""
    launch = session.launch
    chosen = launch.tools
    if launch.read_only:
        chosen = READ_ONLY_TOOLS if chosen is None else chosen
    if chosen is None:
        return []
    # An allowlist hides extension tools that it leaves out. A list of +name and -name is no allowlist.
    sign = "+" if chosen and chosen[0][0] in "+-" else ""
    ours = ["board_ask", *(tool for extra in _extras(session) for tool in _EXTRA_TOOLS[extra])]
    return [*(sign + tool for tool in ours), *chosen]
