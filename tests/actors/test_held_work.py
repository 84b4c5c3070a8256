"""Sessions in a store that passes between a clerk, which runs nothing, and jobs that have a time limit."""

from agent_board.demo.model import call
from agent_board.domain.session.parts.run import Wait
from agent_board.domain.session.recovery import Suspend
from support.scripted_pi import Gate


async def test_an_answer_that_a_clerk_took_is_the_first_thing_that_the_model_hears(tree):
    tree.pi.on("task", call("board_ask", question="Which?"))
    session = (await tree.finish("task"))["id"]
    await tree.kill_and_restart()
    tree.parts.directory.hold(Wait("cluster", "Waiting for the cluster"))
    await tree.answer(session, "blue")
    await tree.until(session, summary="Waiting for the cluster")
    await tree.kill_and_restart()
    await tree.until(session, state="idle")
    _task, *heard = tree.said(session)
    assert ["blue" in each for each in heard] == [True]


async def test_a_step_that_outlasts_every_job_fails_its_run(tree):
    gate = Gate()
    tree.pi.on("task", *[gate] * 9)
    session = await tree.run("task")
    for job in range(1, 5):
        await tree.reached(gate, job)
        await tree.parts.router.ask(session, Suspend(is_out_of_time=True))
    assert "did not finish within its job's time limit" in (await tree.settled(session))["error"]
