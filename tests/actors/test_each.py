"""One task started for each item of a list."""

from pathlib import Path

import pytest
from agent_board.domain.errors import Code
from agent_board.protocol.request import with_new_ids
from agent_board.protocol.starting import DispatchEach
from support.landing import merge_all
from support.limits import all_settled
from support.scripted_pi import Gate, writes

ODD = [
    "two  words",
    "$(touch ran); `touch ran`",
    'it\'s "quoted" \\ *',
    "-n",
    "{item} {previous}",
    "日本 \x1b[31m",
]


def each(tree, prompt, items, **options):
    return DispatchEach(tree.dispatch(prompt, **options).task, with_new_ids(items))


async def start(tree, prompt, items, **options):
    request = each(tree, prompt, items, **options)
    await tree.ask(request)
    return list(request.items)


async def test_writers_get_worktrees_names_and_a_tag_and_start_in_order(tree, repo):
    tree.configure("max_running = 1")
    request = each(tree, "Port {item}, and test {item}.", ["b.py", "a.py", "b.py"])
    await tree.ask(request)
    await tree.kill_and_restart()
    await tree.ask(request)
    assert await all_settled(tree, within=30) == {"idle"}
    rows = list(map(tree.row, request.items))
    assert [row["name"] for row in rows] == ["b.py", "a.py", "b.py"] and len(tree.rows()) == 3
    assert len({row["worktree"]["path"] for row in rows}) == 3 and len({(*row["tags"],) for row in rows}) == 1
    assert [said[0] for said in tree.pi.requests] == [
        f"Port {name}.py, and test {name}.py." for name in "bab"
    ]


async def test_in_a_command_an_item_is_one_word_and_is_never_run(tree):
    command = 'printf "[%s]" {item} "in {item}"'
    sessions = await start(tree, command, ODD, shell=command, name="Job {item}", tags=("mine",))
    await all_settled(tree, within=30)
    for session, item in zip(sessions, ODD, strict=True):
        assert Path(tree.row(session)["output_file"]).read_text() == f"[{item}][in {item}]"
    assert tree.has(sessions[0], name="Job two words", tags=["mine"]) and not (tree.project / "ran").exists()


async def test_each_items_check_is_its_own_at_the_landing_too(tree, repo):
    tree.pi.on("Make first; x", writes({"first; x": "x", "second": "x"}))
    tree.pi.on("Make second", writes({"other": "x"}))
    sessions = await start(
        tree, "Make {item}", ["first; x", "second"], check="[ -e {item} ] && [ ! -e other ]"
    )
    await all_settled(tree, within=30)
    assert [tree.row(session)["check"]["status"] for session in sessions] == ["passed", "failed"]
    tree.commit({"moved": "on"})
    assert await merge_all(tree, *sessions) == [None, Code.CHECK_NOT_PASSED]


async def test_all_can_follow_one_session(tree, repo):
    tree.pi.on("Plan", gate := Gate(), "The plan")
    plan = await tree.run("Plan", read_only=True)
    sessions = await start(tree, "Do {item} of {previous}", ["a", "b"], after=(plan,))
    await tree.reached(gate)
    assert len(tree.pi.requests) == 1
    gate.open()
    assert await all_settled(tree, within=30) == {"idle"}
    assert [tree.said(session) for session in sessions] == [["Do a of The plan"], ["Do b of The plan"]]
    assert all(tree.row(session)["worktree"]["status"] == "ready" for session in sessions)


@pytest.mark.parametrize(
    ("prompt", "items", "options", "words"),
    [
        ("No place", ["a"], {}, "has no {item}"),
        ("{item}", [], {}, "no items"),
        ("{item}", ["a"] * 1001, {}, "At most 1,000"),
        ("{item}", ["a", "b\0"], {}, "Item 2"),
        ("{item}", ["a", "b" * 100_001], {}, "Item 2 is over"),
        ("{item}" * 100_000, ["a" * 1000], {}, "32 MiB"),
        ("{item}", ["a"], {"worktree": False}, "Drop --no-worktree"),
        ("{item}", ["a"], {}, "no git repository"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_one_fault_refuses_all(tree, prompt, items, options, words):
    assert words in str(await tree.refused(each(tree, prompt, items, **options)))
    assert not tree.rows()
