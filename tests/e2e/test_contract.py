"""What scripts rely on, and what users have stored. Add to these; change and remove nothing."""

import json
import re
import sqlite3
import time
from contextlib import closing
from datetime import datetime

import click
import pytest
import trio
import trio_websocket
from agent_board.cli.main import agent_board
from support.rig import CHECKOUT

PLAN_FLAGS = (
    "--cwd --name --tag --model --thinking --timeout --check --budget --review --no-review --assume --trust --wait "
    "--sandbox --no-sandbox --fence --no-fence --base --branch --on"
)
VERBS = {
    "run": "--each --cwd --name --model --thinking --tools --read-only --tag --worktree --no-worktree --agent --after "
    "--timeout --budget --check --delegate --team --shell --wait --attach --trust --models "
    "--sandbox --no-sandbox --fence --no-fence --review --no-review --assume --base --branch --pr --once --on --image",
    "machine add": "--ssh --command --slurm --folder --kubernetes --image --secret --namespace --max-running --env --file --json",
    **dict.fromkeys(("machine list", "machine connect"), "--json"),
    **dict.fromkeys(("machine login", "machine stop", "machine manifest"), ""),
    "machine rm": "--force",
    "move": "--to --json",
    "plan start": PLAN_FLAGS,
    "plan new": f"{PLAN_FLAGS} --agent --image",
    "plan show": "--file --json",
    **dict.fromkeys(("plan approve", "plan edit", "plan skip", "review"), ""),
    "exec": "",
    "list": "--all --ids --json",
    "wait": "--timeout",
    "reply": "--follow-up --image",
    "clean": "--dry-run --json",
    "logs": "-f --follow --full",
    "attach": "--interrupt --after-step",
    "adopt": "--name --prompt --carry-on --no-sandbox",
    "import": "--no-sandbox --json",
    "agents": "--cwd --json",
    "fork": "--name --at",
    "diff": "--stat --run --unseen --json",
    "comment add": "--json",
    "comment list": "--sent --json",
    "comment rm": "",
    "comment send": "--json",
    "discard": "--undo --json",
    "path": "--json",
    "history": "--json",
    "pick": "--json",
    "rm": "--purge --force",
    "merge": "--squash --force --resolve -m --message --no-wait --json",
    "unmerge": "-m --message --force --no-wait --json",
    "set": "--model --thinking --check --budget --timeout --tag --untag --fence --no-fence --json",
    "usage": "--by --since --json",
    "check": "--json",
    "commit": "-m --message --json",
    "push": "--remote --as-is -m --message --json",
    "pr": "--title --body --draft --ready -m --message --force --json",
    "sync": "--json",
    "ci": "--send --read --json",
    "install-extension": "--remove",
    "supervisor unit": "--format",
    "card start": "--check --model --thinking --trust",
    **dict.fromkeys(("claim", "card review"), "--force"),
    **dict.fromkeys(
        ("show", "search", "doctor", "supervisor status", "card list", "card show"),
        "--json",
    ),
    **dict.fromkeys(("mail inbox", "mail members"), "--json"),
    **dict.fromkeys(
        "answer events stop resume done pin unpin rename restore release demo completions".split(), ""
    ),
    **{f"supervisor {verb}": "" for verb in ("start", "stop", "restart")},
    **{
        f"card {verb}": ""
        for verb in "add assign offer claim release reclaim plan submit approve reject lead limit".split()
    },
    "card handoff": "",
    "mail send": "",
    "mail ask": "--timeout --json",
}
FIELDS = (
    "id name state process pid summary question options error last_text pending cwd project worktree session_file "
    "session_id model agent parent tags pinned unread archived usage created_at updated_at dialog unsent notes flags "
    "refs changes check overlaps activity command output_file exit_status after hosted attached sandbox fenced "
    "attempt launch limit retry_at background notices landing conflicts ports review reviews plan task "
    "published pushed behind incoming pull_request stale stranger forecast machine kept waiting badges"
).split()


@pytest.mark.parametrize("verb", VERBS)
def test_each_verb_has_its_flags_and_is_in_the_reference(verb):
    command = agent_board
    for word in verb.split():
        command = command.get_command(click.Context(command), word)
    flags = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
    assert set(VERBS[verb].split()) <= flags
    manual = "".join(path.read_text() for path in (CHECKOUT / "docs/reference").glob("*.md"))
    assert all(re.search(rf"[`\[ /]{re.escape(each)}\b", manual) for each in (verb, *VERBS[verb].split()))


def verbs_under(group, *words):
    for name in group.list_commands(click.Context(group)):
        command = group.get_command(click.Context(group), name)
        if isinstance(command, click.Group):
            yield from verbs_under(command, *words, name)
        else:
            yield " ".join((*words, name)), command


def test_every_verb_and_flag_that_the_help_shows_is_pinned_here():
    for verb, command in verbs_under(agent_board):
        options = [each for each in command.params if isinstance(each, click.Option) and not each.hidden]
        shown = {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
        assert shown <= set(VERBS[verb].split()), verb


def test_the_help_cuts_no_summary_short(rig):
    assert not re.search(r"\w\.\.\.$", rig.cli("--help").stdout, re.MULTILINE)


def test_a_session_in_json(rig, repo):
    row = json.loads(rig.cli("show", rig.finish("task", "--worktree")["id"], "--json").stdout)
    assert set(FIELDS) <= set(row)
    assert {"path", "branch", "base"} <= set(row["worktree"])
    assert set(row["usage"]) >= {"input", "output", "cache_read", "cache_write", "cost", "turns"}
    assert [row[key] for key in ("question", "options", "error", "agent", "parent")] == [None] * 5
    assert datetime.fromisoformat(row["created_at"]) <= datetime.fromisoformat(row["updated_at"])


async def test_the_socket_speaks_as_the_docs_say(rig, nursery):
    rig.cli("supervisor", "start")
    stream = await trio.open_unix_socket(
        json.loads(rig.cli("supervisor", "status", "--json").stdout)["socket"]
    )
    connection = await trio_websocket.wrap_client_stream(nursery, stream, "localhost", "/")

    async def ask(**request):
        await connection.send_message(json.dumps({"id": 1, "request": request}))
        return json.loads(await connection.get_message())

    assert {"version", "pid", "warnings"} <= set(json.loads(await connection.get_message()))
    assert "Malformed" in (await ask(type="act", session=7))["error"]
    await ask(type="hello", environment={"variables": rig.env})
    for _ in range(2):
        task = {"id": "0123abcd", "prompt": "task", "cwd": str(rig.project)}
        assert (await ask(type="dispatch", task=task))["result"]["id"] == "0123abcd"
        await ask(type="act", session="0123", command={"type": "send", "key": "k", "text": "more"})
    assert (await ask(type="watch"))["complete"]
    rig.settled("0123abcd")
    assert rig.said("0123abcd") == ["task", "more"]


def with_keys_of(was, now):
    """Leaves out the fields that have been added since, at any depth."""
    return {key: with_keys_of(was[key], now[key]) for key in was} if isinstance(was, dict) and now else now


@pytest.mark.parametrize(
    "fixture", sorted((CHECKOUT / "tests/stores").glob("*.sql")), ids=lambda path: path.stem
)
def test_a_released_store_opens_whole(rig, fixture):
    def here(path):
        return path.read_text().replace("/HOME", str(rig.home))

    with closing(sqlite3.connect(rig.store / "board.db")) as db:
        # Runs and mail expire, so the store is opened as if it had been written a moment ago.
        db.executescript(re.sub(r'("(?:seen_at|sent_at)": )[\d.]+', rf"\g<1>{time.time()}", here(fixture)))
    expected = json.loads(here(fixture.with_suffix(".json")))
    rows = rig.rows("--all")
    # Rows come in the board's order, where failures and work to review follow the question, whichever version stored it.
    in_order = sorted(
        expected["rows"],
        key=lambda was: {"asks": 0, "edits #12": 2}.get(was["name"], 1 if was["state"] == "failed" else 3),
    )
    assert [with_keys_of(was, row) for row, was in zip(rows, in_order, strict=True)] == in_order
    firsts = [row["ports"]["first"] for row in rows if row["state"] != "completed" and not row["archived"]]
    assert len(set(firsts)) == len(firsts) > 1
    assert json.loads(rig.cli("card", "show", 1, "--json").stdout).items() >= expected["card"].items()
    for verb, printed in expected.get("printed", ()):
        entries = zip(json.loads(rig.cli(*verb, "--json").stdout), printed, strict=True)
        assert all(entry.items() >= was.items() for entry, was in entries), verb
    assert "Welcome" in rig.cli("mail", "inbox", "finished").stdout
    rig.cli("resume", "unsent")
    rig.settled("unsent")
    assert rig.said("unsent") == ["A prompt that was never delivered: é 日本"]
