"""The entry point of the `agent-board` command.

Scripts run verbs by the hundred, so only the module of the verb that was asked for is imported, and the
verbs import slow libraries only where they need them.
"""

import gc
import importlib
import sys

import click

from .. import __version__
from ..domain.errors import Refusal
from ..domain.text import one_line
from .streams import guarded_streams

# Each verb's module, by the heading that it has in --help.
_VERBS = {
    "Every day": {
        "run": "dispatch",
        "plan": "plans",
        "list": "listing",
        "wait": "waiting",
        "reply": "replying",
        "answer": "replying",
        "attach": "board",
        "diff": "diff",
        "merge": "merging",
    },
    "Look at a session": {
        "show": "listing",
        "logs": "logs",
        "history": "history",
        "search": "listing",
        "events": "listing",
        "path": "visiting",
        "exec": "visiting",
        "usage": "usage",
    },
    "Review and land its work": {
        "comment": "reviewing",
        "discard": "reviewing",
        "review": "reviewing",
        "check": "pull_requests",
        "unmerge": "merging",
        "fork": "history",
        "pick": "attempts",
    },
    "Work with a remote": dict.fromkeys(("pr", "sync", "ci", "push", "commit"), "pull_requests"),
    "Use other machines": dict.fromkeys(("machine", "move"), "machines"),
    "Manage sessions": dict.fromkeys(("stop", "resume", "done", "rename", "pin", "unpin"), "manage")
    | {
        "set": "setting",
        "rm": "manage",
        "restore": "manage",
        "clean": "clean",
        "adopt": "adopt",
        "import": "adopt",
    },
    "Have agents work together": {"agents": "agents"}
    | dict.fromkeys(("card", "mail", "claim", "release"), "team"),
    "Set up": {
        "demo": "getting_started",
        "doctor": "doctor",
        "install-extension": "getting_started",
        "completions": "getting_started",
        "supervisor": "supervisor",
    },
}
_MODULES = {verb: module for verbs in _VERBS.values() for verb, module in verbs.items()}
_HIDDEN = {"pipe": "pipe"}


class _Verbs(click.Group):
    """A group that imports a verb when it is asked for, and lists the verbs under headings."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if (module := (_MODULES | _HIDDEN).get(cmd_name)) is None:
            return None
        members = vars(importlib.import_module(f".{module}", __package__)).values()
        return next(each for each in members if isinstance(each, click.Command) and each.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, verbs in _VERBS.items():
            commands = filter(None, (self.get_command(ctx, verb) for verb in verbs))
            with formatter.section(heading):
                formatter.write_dl([(f"{each.name:17}", each.get_short_help_str(70)) for each in commands])


@click.group(
    cls=_Verbs, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, message="agent-board %(version)s")
@click.option("--no-ui", is_flag=True, help="Run the supervisor in the foreground instead.")
# For /agents in Pi, which names the children of its conversation.
@click.option("--child", "children", multiple=True, hidden=True)
@click.pass_context
def agent_board(context: click.Context, no_ui: bool, children: tuple[str, ...]) -> None:
    """Dispatch, watch and answer background Pi sessions. With no verb, open the board.

    ID is a session's id, the start of one, or its name. For TEXT, - reads standard input.
    """
    if context.invoked_subcommand and no_ui:
        raise click.UsageError("--no-ui takes no verb.")
    if no_ui:
        from .supervisor import run_in_foreground

        run_in_foreground()
    elif context.invoked_subcommand is None:
        from .board import open_board, open_on_children

        if children:
            open_on_children(children)
        else:
            open_board()


def main() -> None:
    # Python's default has it look for garbage every 700 objects, dozens of times during the imports alone.
    gc.set_threshold(20_000)
    try:
        with guarded_streams():
            agent_board(prog_name="agent-board")
    except Refusal as refusal:
        click.echo(f"agent-board: {one_line(str(refusal), 2000)}", err=True)
        sys.exit(1)
    finally:
        # This spares the last look for garbage, as the process is about to end.
        gc.freeze()
