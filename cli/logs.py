"""The `logs` verb, which prints a session's transcript or a shell job's output as plain text."""

import codecs
import textwrap
from contextlib import suppress

import click

from ..domain.pi_tools import describe_call
from ..domain.text import printable
from ..pi.transcript import Item, Said, ToolCall, Transcript
from ..protocol.output import ReadOutput, bytes_in
from ..protocol.rows import RowJson
from ..protocol.transport.blocking_client import Client
from ..protocol.transport.routes import LocalRoute
from ..protocol.watching import Watch
from .arguments import session_argument
from .connection import address, client, shown
from .printing import say
from .streams import only_prints

_OUTPUT_LINES = 20
_LABELS = {"user": "> ", "assistant": "", "thinking": "(thinking) ", "notice": "* ", "error": "Error: "}


@click.command()
@session_argument
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the session settles.")
@click.option("--full", is_flag=True, help="Don't shorten the tools' output.")
@only_prints
def logs(session: str, follow: bool, full: bool) -> None:
    """Print a session's transcript."""
    row = shown(session)
    printer = _JobPrinter(row["id"]) if row["output_file"] else _TranscriptPrinter(row["id"], full)
    printer.print_news()
    noticed = _print_notices(row, [])
    if not follow:
        return
    with suppress(KeyboardInterrupt):
        # On a connection of its own, as the printer asks for more between the frames.
        for frame in Client(LocalRoute(address())).watch(Watch((row["id"],))):
            if frame["removed"]:
                return
            printer.print_news()
            for changed in frame["rows"]:
                noticed = _print_notices(changed, noticed)
            if any(row["state"] not in ("queued", "working") for row in frame["rows"]):
                return


def _print_notices(row: RowJson, printed: list[str]) -> list[str]:
    """Prints the row's new notices, which are not in Pi's session file, and returns all that it has."""
    notices = row["notices"]
    for notice in notices:
        if notice not in printed:
            say(f"! {notice}\n")
    return notices


class _JobPrinter:
    """Prints what a shell job's output file has gained since the last call."""

    def __init__(self, session: str) -> None:
        self._session = session
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._read = 0

    def print_news(self) -> None:
        while data := bytes_in(client().ask(ReadOutput(self._session, self._read))):
            click.echo(printable(self._decoder.decode(data)), nl=False)
            self._read += len(data)


class _TranscriptPrinter:
    """Prints what a transcript has gained since the last call. A tool's output follows once it is there."""

    def __init__(self, session: str, full: bool) -> None:
        self._session = session
        self._full = full
        self._load()

    def _load(self) -> None:
        end = client().ask(ReadOutput(self._session, length=0))
        self._file, self._transcript = end["file"], Transcript(end["size"])
        self._transcript.read_earlier(lambda *span: bytes_in(client().ask(ReadOutput(self._session, *span))))
        self._printed = 0
        self._unfinished: list[ToolCall] = []

    def _catch_up(self) -> bool:
        """Returns False if the conversation has moved to another branch or file."""
        while True:
            page = client().ask(ReadOutput(self._session, self._transcript.end))
            if (page["file"], page["start"]) != (self._file, self._transcript.end):
                return False
            if not self._transcript.take_later(bytes_in(page)):
                return False
            if self._transcript.end >= page["size"]:
                return True

    def print_news(self) -> None:
        if not self._catch_up():
            say("* The conversation moved to another branch.\n")
            self._load()
        for call in [call for call in self._unfinished if call.status != "pending"]:
            self._unfinished.remove(call)
            self._print_output(call)
        for item in self._transcript.items[self._printed :]:
            self._print(item)
        self._printed = len(self._transcript.items)

    def _print(self, item: Item) -> None:
        if isinstance(item, Said):
            label = _LABELS[item.who]
            quoted = item.who == "user"
            text = textwrap.indent(item.text, label, lambda _: True) if quoted else label + item.text
            say(f"{text}\n")
            return
        say(describe_call(item.name, item.arguments))
        if item.status == "pending":
            self._unfinished.append(item)
        else:
            self._print_output(item)

    def _print_output(self, call: ToolCall) -> None:
        lines = (call.diff or call.output).splitlines()
        if not self._full and len(lines) > _OUTPUT_LINES:
            lines[:-_OUTPUT_LINES] = [f"… {len(lines) - _OUTPUT_LINES} earlier lines (--full shows them)"]
        lines += ["(failed)"] if call.status == "error" else []
        say("".join(f"    {line}\n" for line in lines))
