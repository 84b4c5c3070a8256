"""What keys do to sessions, from whichever view."""

from collections.abc import Sequence
from functools import partial

from ..domain.errors import Refusal
from ..domain.rows.row import Row
from ..domain.session import commands
from ..domain.text import one_line, plural
from ..protocol import messages
from ..protocol.messages import Act, new_id
from .shell import Shell
from .widgets.dialogs import Choice, Option, Pick, Picker, Prompt, confirm, matching
from .widgets.lines import short_path


def _named(rows: Sequence[Row]) -> str:
    return f"“{one_line(rows[0].name, 40)}”" if len(rows) == 1 else plural(len(rows), "session")


def apply(shell: Shell, rows: Sequence[Row], command: commands.Command, report: str) -> None:
    """One refusal does not keep the command from the other rows."""

    async def send() -> None:
        refusals = []
        for row in rows:
            try:
                await shell.ask(Act(row.id, command))
            except Refusal as refusal:
                refusals.append(refusal)
        if refusals:
            raise refusals[0]
        shell.say(report.format(_named(rows)))

    if rows:
        shell.spawn(send)


class Bin:
    """Deletes, and can take each delete back."""

    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._deleted: list[Sequence[Row]] = []

    def ask_to_delete(self, rows: Sequence[Row], action: str) -> None:
        running = sum(row.mid_run for row in rows)
        text = f"{running} of them will be stopped first. " if running else ""
        text += "The conversation and any worktree are kept, and the delete can be undone."
        confirm(
            self._shell, f"Delete {_named(rows)}?", text, "Delete", partial(self._delete, rows), again=action
        )

    def _delete(self, rows: Sequence[Row]) -> None:
        self._deleted.append(rows)
        self._shell.board.marked = None
        undo = self._shell.keymap.first("list", "undo").replace("{", "{{").replace("}", "}}")
        apply(self._shell, rows, commands.Archive(), f"Deleted {{}}. {undo} undoes it.")

    def undo(self) -> None:
        if self._deleted:
            apply(self._shell, self._deleted.pop(), commands.Restore(), "Restored {}.")
        else:
            self._shell.say("Nothing to undo here. `agent-board restore` brings back older deletes.")


def rename(shell: Shell, row: Row) -> None:
    Prompt(shell, "Rename", row.name, lambda name: shell.ask(Act(row.id, commands.Rename(name))))


def fork(shell: Shell, row: Row) -> None:
    async def send() -> None:
        shell.board.select((await shell.ask(messages.Fork(row.id, new_id())))["id"])
        shell.say(f"Forked {_named([row])}. Reply to take it another way.")

    shell.spawn(send)


def merge(shell: Shell, row: Row) -> None:
    async def send(command: commands.Merge) -> None:
        try:
            after = await shell.ask(Act(row.id, command))
        except Refusal as refusal:
            cause, offered, _ = str(refusal).partition(f" `agent-board merge {row.id} --resolve`")
            if not offered:
                raise
            resolve = partial(send, commands.Merge(command.squash, command.force, resolve=True))
            confirm(
                shell, "Merge conflict", cause, "Have the session resolve it", lambda: shell.spawn(resolve)
            )
        else:
            merged = after["state"] == "completed"
            shell.say(
                after["notes"][-1]
                if merged
                else "It is resolving the conflicts. Merge again when it has finished."
            )

    failed = bool(row.check and row.check.status != "passed")

    def go(*, squash: bool) -> None:
        shell.spawn(partial(send, commands.Merge(squash, force=failed)))

    if row.worktree is None or row.worktree.status != "ready" or row.mid_run:
        # For the supervisor's reason.
        shell.command(row.id, commands.Merge())
        return
    changes = row.changes
    text = f"{plural(changes.files, 'file')}, +{changes.added} -{changes.removed}. " if changes else ""
    options = [
        Option(
            "y",
            f"Merge into {row.worktree.target}" + (" although its check has not passed" if failed else ""),
            partial(go, squash=False),
        ),
        Option("s", "Squash into one commit", partial(go, squash=True)),
        Option("n", "Cancel", lambda: None),
    ]
    text += "The worktree is removed afterwards."
    Choice(shell, f"Merge {_named([row])}?", text, *(reversed(options) if failed else options))


def adopt(shell: Shell) -> None:
    async def send(file: str) -> None:
        shell.board.select((await shell.ask(messages.Adopt(new_id(), file)))["id"])

    async def offer() -> None:
        found = await shell.ask(messages.ListAdoptable())
        picks.extend(Pick(each["file"], each["title"], short_path(each["cwd"])) for each in found)
        shell.hush()
        picker.search()

    # Opened before the files are read, or a search typed meanwhile would be taken for commands.
    picks: list[Pick] = []
    picker = Picker(
        shell, "Adopt a Pi session", partial(matching, picks), lambda file: shell.spawn(partial(send, file))
    )
    shell.say("Looking for sessions…")
    shell.spawn(offer)


def offer_import(shell: Shell, folder: str) -> None:
    async def send() -> None:
        report = await shell.ask(messages.Import(folder))
        skipped = "".join(f" Skipped {reason}." for reason in report["skipped"])
        shell.say(f"Imported {plural(len(report['imported']), 'row')}.{skipped}")

    shell.remember("import offered", True)
    text = (
        f"{short_path(folder)} has rows of the Node pi-agent-board. Importing changes none of its files. "
        "This is asked only once; `agent-board import` does it at any time."
    )
    confirm(shell, "Import the Node board's rows?", text, "Import", lambda: shell.spawn(send))
