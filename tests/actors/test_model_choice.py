"""A session keeps its model until a person, an extension or a fallback changes it."""

import json
from pathlib import Path

import pytest
from agent_board.domain.errors import Code
from agent_board.domain.session import commands
from agent_board.protocol.sessions import Act
from support.landing import count_checks, queue, work
from support.limits import HOUR, LARGE, OTHER, SECOND, limit, retry_after, waiting
from support.scripted_pi import Gate


async def reply(tree, session):
    await tree.send(session, "Again")
    return await tree.settled(session)


async def test_a_model_that_is_set_mid_run_takes_the_next_request_and_lasts(tree):
    tree.pi.on("Task", gate := Gate())
    session = await tree.run("Task")
    await tree.reached(gate)
    assert (await tree.act(session, commands.Set(model="OTHER:high")))["model"] == OTHER
    await tree.clock.quiet()
    gate.open()
    await tree.settled(session)
    assert tree.pi.of(session)[0].thinking == "high"
    await tree.kill_and_restart()
    await reply(tree, session)
    assert tree.pi.models_asked == [LARGE, OTHER, OTHER]


async def test_a_model_that_is_set_with_no_pi_running_outranks_the_session_file(tree):
    session = (await tree.finish("Task"))["id"]
    await tree.act(session, commands.Stop())
    await tree.act(session, commands.Set(model=SECOND))
    await tree.kill_and_restart()
    assert (await reply(tree, session))["model"] == SECOND and tree.pi.models_asked == [LARGE, SECOND]


async def test_another_model_frees_a_session_that_waits_for_its_provider(tree):
    limit(tree, HOUR, error=retry_after(HOUR))
    await waiting(tree, session := await tree.run("Task"))
    await tree.act(session, commands.Set(model=OTHER))
    assert tree.has(session, retry_at=None, limit=None)
    assert (await tree.settled(session))["state"] == "idle"


async def test_a_session_whose_model_is_gone_fails_and_keeps_its_reply(tree):
    session = (await tree.finish("Task", model=SECOND))["id"]
    tree.pi.models.remove(SECOND)
    await tree.kill_and_restart()
    row = await reply(tree, session)
    assert SECOND in row["error"] and tree.has(session, state="failed", model=SECOND, pending=1)
    assert tree.pi.models_asked == [SECOND]
    await tree.act(session, commands.Set(model=OTHER))
    await tree.act(session, commands.Resume())
    assert (await tree.settled(session))["last_text"] == "Heard: Again"


async def test_a_model_chosen_by_an_extension_or_in_the_users_own_pi_is_followed(tree):
    row = await tree.finish("Task")
    tree.pi.of(row["id"])[0].select_model(OTHER)
    await tree.until(row["id"], model=OTHER)
    await tree.act(row["id"], commands.Stop())
    file = Path(row["session_file"])
    file.write_text(file.read_text() + json.dumps({"type": "model_change", "model": SECOND}) + "\n")
    assert (await reply(tree, row["id"]))["model"] == SECOND and tree.pi.models_asked == [LARGE, SECOND]


async def test_a_budget_on_a_model_with_no_price_says_that_it_cannot_be_enforced(tree):
    tree.pi.models.append("scripted/free")
    row = await tree.finish("Task", model="scripted/free", budget=1)
    assert row["flags"] == ["no price"] and "can't be enforced" in row["notes"][0]
    await tree.act(row["id"], commands.Set(model=LARGE))
    await tree.until(row["id"], flags=[])


async def test_limits_that_are_set_mid_run_apply_to_that_run(tree):
    tree.pi.on("Task", gate := Gate())
    session = await tree.run("Task", timeout=100)
    await tree.reached(gate)
    await tree.act(session, commands.Set(timeout=0))
    await tree.clock.advance(200)
    assert tree.has(session, state="working")
    await tree.act(session, commands.Set(timeout=250))
    assert "--timeout of 250 s" in (await tree.settled(session, within=51))["error"]


async def test_a_new_check_replaces_one_that_is_running(tree):
    gate = tree.shell_gate()
    session = await tree.run("Task", check=gate.command)
    await tree.reached(gate)
    await tree.act(session, commands.Set(check="echo the new one"))
    row = await tree.settled(session)
    assert row["check"] == {"status": "passed", "output": "the new one\n"} and not gate.holding()
    assert len(tree.pi.requests) == 1
    assert (await tree.act(session, commands.Set(check="")))["check"] is None


async def test_the_check_of_work_that_is_queued_to_land_cannot_be_changed(tree, repo):
    session, gate = await work(tree, "file"), tree.shell_gate()
    count_checks(tree, gate.command)
    await queue(tree, session)
    await tree.reached(gate)
    assert (await tree.refused(Act(session, commands.Set(check="false")))).code is Code.WRONG_STATE


async def test_tags_are_added_once_and_taken_away(tree):
    session = (await tree.finish("Task", tags=("a", "b")))["id"]
    assert (await tree.act(session, commands.Set(tag=("b", "c"), untag=("a", "z"))))["tags"] == ["b", "c"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model": "nonsense"}, "no model “nonsense”"),
        ({"model": "scripted"}, "could be scripted/large, scripted/other"),
        ({"model": "--help"}, "not a model"),
        ({"model": ""}, "not a model"),
        ({"thinking": "hard"}, "Unknown thinking level"),
        ({"budget": -1.0}, "--budget must be"),
        ({"timeout": float("nan")}, "--timeout must be"),
        ({"check": "a\0b"}, "NUL"),
        ({"tag": ("fine", " ")}, "tag"),
    ],
)
async def test_a_bad_value_is_refused_and_changes_nothing(tree, change, words):
    row = await tree.finish("Task")
    command = commands.Set(**{"tag": ("fine",)} | change)
    assert words in str(await tree.refused(Act(row["id"], command)))
    assert tree.row(row["id"]) == row
