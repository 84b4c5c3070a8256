"""The verbs that print sessions, for people or as JSON: `list`, `show`, `events` and `search`."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING

import click

from ..domain.text import age, dollars, one_line, plural
from ..protocol.watching import Watch
from .arguments import json_option, session_argument, text_from
from .connection import client, shown
from .printing import say, say_json, say_table
from .streams import only_prints

if TYPE_CHECKING:
    from ..protocol.rows import RowJson


class _TakesNegatedTerms(click.Command):
    """A command whose arguments may begin with one dash, as `-is:landed` does."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        options = [each for each in args[:end] if each.startswith("--") or each == "-h"]
        terms = [each for each in args[:end] if each not in options]
        return super().parse_args(ctx, [*options, "--", *terms, *args[end + 1 :]])


@click.command("list", cls=_TakesNegatedTerms)
@click.argument("terms", metavar="[FILTER]", nargs=-1)
@click.option("--all", "archived", is_flag=True, help="Deleted sessions too.")
@click.option("--ids", is_flag=True, help="Print only their ids, one a line, to give to another verb.")
@json_option
@only_prints
def list_sessions(terms: tuple[str, ...], archived: bool, ids: bool, as_json: bool) -> None:
    """List sessions.

    FILTER takes s:STATE, a:AGENT, p:PROJECT, t:TAG, on:MACHINE, file:PATH, older:7d, is:ready, is:unread,
    is:landed, is:pushed, is:conflict and free text. A - before a term turns it round.
    """
    rows = client().rows(archived=archived)
    if terms:
        from ..domain.rows.filters import parse_filter
        from ..protocol.wire import row_from

        matches = parse_filter(" ".join(terms))
        rows = [row for row in rows if matches(row_from(row))]
    for warning in client().warnings:
        say(warning, err=True)
    if as_json:
        say_json([row["id"] for row in rows] if ids else rows)
    elif ids:
        for row in rows:
            say(row["id"])
    elif rows:
        _table(rows, "SUMMARY", (row["summary"] for row in rows))
    else:
        say(
            "No session matches." if terms else 'No sessions yet. Start one with: agent-board run "your task"'
        )


def _table(rows: Sequence[RowJson], last_heading: str, last_column: Iterable[str]) -> None:
    has_machines = any(row["machine"] for row in rows)
    table = [("ID", "STATE", "NAME", "PROJECT", *["MACHINE"] * has_machines, "ACTIVE", last_heading)]
    for row, text in zip(rows, last_column, strict=True):
        seconds = time.time() - datetime.fromisoformat(row["updated_at"]).timestamp()
        state = row["state"] + (" (deleted)" if row["archived"] else "")
        badges = "".join(f"[{badge}] " for badge in row["badges"])
        place = [one_line(row["project"].rsplit("/", 1)[-1], 20), *[row["machine"] or "here"] * has_machines]
        table.append((row["id"], state, one_line(row["name"], 32), *place, age(seconds), badges + text))
    say_table(table)


@click.command()
@session_argument
@json_option
@only_prints
def show(session: str, as_json: bool) -> None:
    """Show one session."""
    row = shown(session)
    if as_json:
        say_json(row)
        return
    usage, changes, worktree, check = row["usage"], row["changes"], row["worktree"], row["check"]
    marks = {"pinned": row["pinned"], "unread": row["unread"], "archived": row["archived"]}
    flags = [flag for flag, is_set in marks.items() if is_set]
    facts: list[tuple[str, str | None]] = [
        ("State", ", ".join((row["state"], _process(row), *flags))),
        ("Summary", None if row["error"] or row["question"] else row["summary"]),
        ("Error", row["error"]),
        ("Question", row["question"]),
        *((f"  {number}", option) for number, option in enumerate(row["options"] or (), 1)),
        *(("Unsent" if row["usage"]["turns"] or row["error"] else "To send", text) for text in row["unsent"]),
        *(("Note", note) for note in row["notes"]),
        *(("Running", entry) for entry in row["background"]),
        *(("Notice", notice) for notice in row["notices"]),
        ("Forecast", row["forecast"] and "{status}: {reason}".format(**row["forecast"])),
        ("Machine", row["machine"]),
        ("Directory", row["cwd"]),
        ("Branch", worktree["branch"] if worktree else None),
        (
            "Changes",
            f"{plural(changes['files'], 'file')}, +{changes['added']} -{changes['removed']}"
            if changes
            else None,
        ),
        ("Target", worktree["target"] if worktree else None),
        *_remote_facts(row),
        ("Conflicts", one_line(", ".join(row["conflicts"]), 500)),
        ("Check", check["status"] if check else None),
        ("Review", f"{review['status']}, round {review['round']}" if (review := row["review"]) else None),
        (
            "Plan",
            f"{plan['status']}, {dollars(plan['cost'])}; see `plan show`" if (plan := row["plan"]) else None,
        ),
        ("Model", row["model"]),
        ("Agent", row["agent"]),
        ("Parent", row["parent"]),
        ("Tags", ", ".join(row["tags"])),
        (
            "Usage",
            f"{plural(usage['turns'], 'turn')}, {usage['input']:,} tokens in, {usage['output']:,} out, "
            f"{dollars(usage['cost'])}",
        ),
        ("File", row["session_file"] or row["output_file"]),
    ]
    say(f"{row['id']}  {row['name']}")
    for label, value in facts:
        if value:
            say(f"{label:10}" + value.replace("\n", "\n" + " " * 10))
    if row["last_text"]:
        say(f"\n{row['last_text']}")


def _process(row: RowJson) -> str:
    if not row["pid"]:
        return "Pi exited"
    if row["stale"] and row["stale"].get("machine"):
        return "Pi alive when last seen"
    return f"Pi alive as pid {row['pid']}" + (f" on {row['machine']}" if row["machine"] else "")


def _remote_facts(row: RowJson) -> list[tuple[str, str]]:
    if not (row["pull_request"] or row["behind"] or row["incoming"] or row["stale"]):
        return []
    from ..domain.rows.remote_facts import remote_facts
    from ..protocol.wire import row_from

    return remote_facts(row_from(row))


@click.command()
@only_prints
def events() -> None:
    """Print each session as a line of JSON, now and whenever it changes."""
    with suppress(KeyboardInterrupt):
        for frame in client().watch(Watch()):
            for row in (*frame["rows"], *({"id": each, "purged": True} for each in frame["removed"])):
                click.echo(json.dumps(row))


@click.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@json_option
@only_prints
def search(words: tuple[str, ...], as_json: bool) -> None:
    """Search the text of all transcripts."""
    from ..protocol.watching import Search

    rows = client().ask(Search(text_from(words)))
    if as_json:
        say_json(rows)
    elif rows:
        _table(rows, "MATCH", (row["excerpt"] for row in rows))
    else:
        say("No transcript matches.", err=True)
