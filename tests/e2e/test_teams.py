"""Cards, mail and claims, with real Pi."""

import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from agent_board.demo.model import Turn, call
from agent_board.domain.team.vocabulary import TeamRequest
from agent_board.protocol.teams import Teamwork
from support.rig import COMMAND, bash, eventually

PLAN = ".pi/plans/add-a-greeting.md"


def team(action, **arguments):
    return call("board_team", action=action, **arguments)


def write(path, content="x\n"):
    return call("write", path=path, content=content)


def card(rig, number=1, **fields):
    def matching():
        found = json.loads(rig.cli("card", "show", number, "--json").stdout)
        return fields.items() <= found.items() and found

    return eventually(matching, lambda: f"{fields} in {rig.cli('card', 'show', number, '--json').stdout}")


def test_a_card_goes_from_backlog_through_a_fix_and_a_restart_to_a_merge(rig, repo, model, terminal):
    rig.commit({"Makefile": "test:\n\ttest -e hello.txt\n"})
    model.on(
        "You hold card 1",
        call("board_ask", question="In which language?"),
        call("board_delegate", tasks=[{"task": "look around", "agent": "explore"}]),
        call("board_delegate", task="sneak", agent="code"),
        write("hello.txt"),
        write(PLAN, "1. Write hello.txt in French"),
        team("plan", card=1),
        team("approve", card=1),
        bash(f"{COMMAND} card approve 1"),
        "Planned",
    )
    model.on(
        "plan approved",
        (gate := rig.gate()).turn,
        write("hello.txt", "hello\n"),
        team("submit", card=1),
        "Done",
    )
    model.on("needs fixes", write("hello.txt", "bonjour\n"), "Fixed")
    model.on("Review the work", "That is English.\n\nVERDICT: NEEDS_FIX", "Good.\n\n**VERDICT: PASS**")
    assert rig.cli("card", "add", "Add a greeting").stdout == "1\n"
    holder = rig.cli("card", "start", 1).stdout.strip()
    rig.until(holder, question="In which language?")
    rig.cli("answer", holder, "French")
    rig.until(holder, lambda row: "plan awaits" in row["summary"], state="needs_input")
    _, _, sneak, early, _, _, by_tool, by_verb = rig.said(holder, "toolResult")
    assert all("not approved yet" in text for text in (sneak, early))
    assert all("can't sign its own" in text for text in (by_tool, by_verb))
    board = terminal()
    board.see("1 card to sign")
    board.press("c")
    board.see("sign the plan", "Write hello.txt in French")
    board.press("y")
    gate.reached()
    rig.kill_supervisor()
    board.see("sign the work", "verdict: PASS")
    reviews = [request for request in model.requests if "Review the work" in request.user_texts[0]]
    assert [len(request.user_texts) for request in reviews] == [1, 1]
    assert all(text in reviews[1].user_texts[0] for text in ("+bonjour", "in French", "`make test`) passed"))
    assert {"bash", "write", "edit"} & set(reviews[0].tools) == {"bash"}
    board.press("y")
    board.see("Merge into main")
    board.escape("Merge into main")
    board.press("M")
    board.see("hello.txt", "make test", "Merge into main")
    board.press("y")
    board.see("landed")
    rig.until(holder, state="completed")
    assert (repo / "hello.txt").read_text() == "bonjour\n"
    listed = json.loads(rig.cli("card", "list", "--json").stdout)[0]
    assert [listed[key] for key in ("number", "title", "lane", "holder")] == [
        1,
        "Add a greeting",
        "done",
        holder,
    ]


def test_no_verdict_is_not_a_pass_and_the_board_can_add_start_and_reject(rig, repo, model, terminal):
    model.on("You hold card 1", write(PLAN, "First plan"), "Please approve")
    model.on("too vague", write(PLAN, "Second plan"), "Revised")
    model.on("Review the work", "I would say VERDICT: PASS, but I am not sure.")
    board = terminal()
    board.see("New task")
    board.escape("New task")
    board.press("c", "i")
    board.send("Add a greeting")
    board.see("Backlog 1")
    board.gone("New card")
    board.press("s")
    board.see("First plan")
    board.press("x")
    board.send("too vague")
    board.see("Second plan")
    rig.cli("card", "approve", 1)
    holder = card(rig, verdict="none")["holder"]
    assert "no verdict" in rig.refused("card", "review", 1)
    assert f"merge {holder}" in rig.cli("card", "review", 1, "--force").stdout


def test_cards_by_hand_with_a_session_as_lead(rig, repo, model):
    worker, lead = rig.finish("worker")["id"], rig.finish("boss", "--read-only")["id"]
    assert "board_team" not in model.requests[0].tools
    for title in ("one", "two"):
        rig.cli("card", "add", title)
    rig.cli("card", "limit", "plan", 1)
    rig.cli("card", "assign", 1, worker)
    assert "limit of 1" in rig.refused("card", "claim", 2, lead)
    assert worker in rig.refused("card", "claim", 1, lead)
    rig.until(worker, lambda row: "is yours" in row["last_text"], state="idle")
    assert "board_team" in model.requests[-1].tools
    assert "no recorded plan" in rig.refused("card", "approve", 1)
    model.on("awaits you", team("approve", card=1))
    rig.cli("card", "lead", lead)
    rig.cli("card", "plan", 1, "Do it")
    card(rig, lane="execute")
    rig.cli("rm", worker)
    card(rig, lane="backlog", holder=None, plan=None)


def test_mail_reaches_the_running_waits_for_the_settled_and_expires(rig, repo, model):
    def inbox(session):
        return [mail["text"] for mail in json.loads(rig.cli("mail", "inbox", session, "--json").stdout)]

    resting = rig.finish("resting", "--team", "--read-only")["id"]
    model.on(
        "busy", (gate := rig.gate()).turn, team("members"), team("mail", member=resting, text="hello"), "Sent"
    )
    busy = rig.run("busy", "--team")
    gate.reached()
    rig.cli("mail", "send", busy, "look out")
    rig.until(busy, pending=1)
    gate.open()
    rig.settled(busy)
    assert rig.said(busy)[1] == "[agent-board] Mail from user:\nlook out"
    assert {member["id"] for member in json.loads(rig.said(busy, "toolResult")[1])} == {busy, resting}
    rig.cli("mail", "send", resting, "old news")
    rig.kill_supervisor()
    with closing(sqlite3.connect(rig.store / "board.db")) as db, db:
        db.execute("UPDATE records SET value = json_set(value, '$.mail[1].sent_at', 0)")
    assert (inbox(resting), rig.said(resting)) == (["hello"], ["resting"])
    rig.cli("reply", resting, "wake up")
    eventually(lambda: rig.said(resting)[-1].endswith("(busy):\nhello"))
    eventually(lambda: inbox(resting) == [])


def test_two_listeners_cannot_wake_each_other_for_ever(rig, repo, model):
    for name in ("ping", "pong"):
        model.on(name, team("listen"), "Listening")
        rig.finish(name, "--team", "--read-only", "--name", name)

    def volley(request):
        if request.body["messages"][-1]["role"] == "tool":
            return Turn("Sent")
        return team("mail", member="pong" if request.user_texts[0] == "ping" else "ping", text="your turn")

    model.unscripted = volley
    rig.cli("mail", "send", "ping", "serve")
    # Mail that finds a session still running wakes nobody, so either may run out of wakes first.
    eventually(
        lambda: (
            rig.rows("s:working") == []
            and any(
                "your turn" in rig.cli("mail", "inbox", name).stdout and len(rig.said(name)) > 5
                for name in ("ping", "pong")
            )
        )
    )
    rig.cli("stop", "ping")
    rig.cli("mail", "send", "ping", "anyone there")
    assert "anyone there" in rig.cli("mail", "inbox", "ping").stdout
    assert rig.show("ping")["state"] == "stopped"
    assert len(rig.said("pong")) <= 51


def test_claims_hold_in_every_worktree_and_under_every_spelling(rig, repo, model):
    (repo / "alias").symlink_to("src")
    rig.commit({})
    model.on("owner", (gate := rig.gate()).turn)
    owner = rig.run("owner")
    gate.reached()
    assert rig.cli("claim", owner, "./src/", "alias").stdout == "It holds src.\n"
    model.on("other", write("alias/new.txt"), write("free.txt"))
    other = rig.finish("other")["id"]
    assert [owner in text for text in rig.said(other, "toolResult")] == [True, False]
    assert owner in rig.refused("claim", other, "docs", "src/lib.txt", "--force")
    assert "outside" in rig.refused("claim", other, "../x")
    assert [member["claims"] for member in json.loads(rig.cli("mail", "members", "--json").stdout)] == [
        ["src"]
    ]
    gate.open()
    rig.settled(owner)
    rig.cli("claim", other, "src/lib.txt", "--force")
    rig.cli("release", other)
    rig.cli("claim", other, ".")
    rig.cli("done", other)
    rig.cli("claim", owner, "src")


def test_the_users_pi_joins_and_keeps_its_own_skills(rig, repo, model, terminal):
    (skill := rig.agent / "skills/plan").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: plan\ndescription: Mine\n---\nMy own way.")
    rig.cli("install-extension")
    owner = rig.finish("owner", "--team")["id"]
    rig.cli("claim", owner, "src")
    pi = terminal("pi", size=(120, 50))
    assert "collision" not in pi.see("large •").lower()
    for name, text in (("plan", "My own way."), ("verify", "VERDICT: PASS")):
        pi.send(f"/skill:{name} now")
        eventually(lambda: text in model.requests[-1].user_texts[-1])  # noqa: B023
    assert "board_team" not in model.requests[-1].tools
    assert "grill-me" not in str(model.requests[-1].body["messages"][0])
    pi.send("/board-team")
    pi.see("Joined")
    model.on("go ahead", write("src/x"), team("mail", member=owner, text="may I"), "Asked")
    pi.send("go ahead")
    pi.see("is claimed by", "Asked")
    assert "may I" in rig.cli("mail", "inbox", owner).stdout


def test_a_repeated_request_changes_nothing_and_gets_its_own_answer(rig, repo):
    session = rig.finish("task", "--team")["id"]
    requests = [
        TeamRequest("add", text="one", key="a"),
        TeamRequest("add", text="two", key="b"),
        TeamRequest("mail", member=session, text="hello", key="c"),
    ]
    first, again = ([rig.ask(Teamwork(str(repo), each)) for each in requests] for _ in range(2))
    assert first == again
    assert [each["title"] for each in json.loads(rig.cli("card", "list", "--json").stdout)] == ["one", "two"]
    assert len(json.loads(rig.cli("mail", "inbox", session, "--json").stdout)) == 1


def started(rig, model, *work, flags=(), **options):
    """The holder of a card whose plan is approved."""
    model.on("You hold card 1", write(PLAN, "A plan"), "Planned")
    model.on("plan approved", *work)
    rig.cli("card", "add", "Add a greeting")
    holder = rig.cli("card", "start", 1, *flags, **options).stdout.strip()
    card(rig, awaits="approve")
    rig.cli("card", "approve", 1)
    return holder


def test_a_verdict_is_on_the_work_as_it_stands_and_nothing_merges_unsigned(rig, repo, model):
    helper = call("board_delegate", task="help out", tools=["bash"], background=True)
    model.on("help out", (gate := rig.gate()).turn, "Helped")
    model.on("Review the work", Turn("no", status=400), "VERDICT: PASS", "Unsure")
    model.on("one more", write("extra.txt"), "Added")
    holder = started(rig, model, write("hello.txt"), helper, "Waiting for help", cwd=repo / "src")
    gate.reached()
    rig.until(holder, state="idle")
    assert "second signature" in rig.refused("merge", holder, "--force")
    assert card(rig)["lane"] == "execute"
    gate.open()
    reviewer = card(rig, verdict="none")["reviewer"]
    rig.cli("resume", reviewer)
    card(rig, verdict="PASS")
    rig.until(holder, state="needs_input")
    assert "signs nothing" in rig.refused("answer", holder, "yes")
    rig.cli("reply", holder, "just asking")
    rig.until(holder, last_text="Heard: just asking", state="needs_input")
    card(rig, verdict="PASS", reviewer=reviewer)
    rig.cli("reply", holder, "one more")
    assert "extra.txt" in rig.said(card(rig, verdict="none")["reviewer"])[0]
    assert "no verdict" in rig.refused("card", "review", 1)


def test_a_card_whose_check_keeps_failing_says_so(rig, repo, model):
    holder = started(rig, model, team("submit", card=1), "Done", flags=("--check", "false"))
    assert f"{holder} is failed" in card(rig, verdict="none")["note"]


def test_what_is_signed_is_the_plan_file_and_a_rejected_plan_stays_rejected(rig, repo, model):
    model.on("You hold card 1", write(PLAN, "First plan"), "Planned")
    model.on("too vague", "Which part do you mean?")
    rig.cli("card", "add", "Add a greeting")
    holder = rig.cli("card", "start", 1).stdout.strip()
    card(rig, awaits="approve")
    rig.cli("card", "reject", 1, "too vague")
    plan = Path(rig.until(holder, question="Which part do you mean?")["cwd"], PLAN)
    assert card(rig)["awaits"] is None
    rig.cli("stop", holder)
    rig.cli("card", "plan", 1)
    plan.write_text("My own plan")
    assert "has changed" in rig.refused("card", "approve", 1)
    rig.cli("card", "approve", 1)
    assert card(rig, lane="execute")["plan"] == "My own plan"
    rig.cli("card", "reclaim", 1)
    assert "no longer yours" in rig.cli("mail", "inbox", holder).stdout


def test_a_card_that_its_lead_leaves_unsigned_waits_for_the_user(rig, repo, model):
    worker, lead = rig.finish("worker", "--team")["id"], rig.finish("boss", "--read-only")["id"]
    assert "shell job" in rig.refused("card", "lead", rig.run("true", "--shell"))
    for arguments in (("add", "one"), ("claim", 1, worker), ("lead", lead), ("plan", 1, "Do it")):
        rig.cli("card", *arguments)
    rig.until(worker, state="needs_input")
    assert "awaits you" in rig.show(lead)["last_text"]
    assert card(rig)["signer"] == "user"


def test_a_claim_does_not_bar_its_holders_child_or_next_step(rig, repo, model):
    (repo / "loop").symlink_to("loop")
    model.on("owner", team("claim_paths", paths=["src"]), call("board_delegate", task="child", agent="code"))
    for name in ("child", "step"):
        model.on(name, write(f"src/{name}.txt"), write("a\0b"))
    owner = rig.run("owner", "--team", "--delegate")
    rig.finish("step", "--after", owner)
    for name in ("child", "step"):
        assert ["claimed" in text for text in rig.said(name, "toolResult")] == [False, False]
    assert "NUL" in rig.said("step", "toolResult")[1]
    assert "pattern" in rig.refused("claim", owner, "*.txt")
    assert rig.cli("claim", owner, "loop").stdout == "It holds loop, src.\n"


def test_members_ask_each_other_across_a_kill_and_hand_a_card_on(rig, repo, model):
    expert = rig.finish("expert", "--team", "--read-only")["id"]
    model.on("Which port?", team("answer", text="8080"), "Told it")
    model.on("Which host?", Turn("Hmm", hold=(never := threading.Event())), "The spare one")
    model.on("Which path?", Turn("Hmm", hold=never))
    model.on("is yours now", "Taking it over")
    model.on(
        "newcomer",
        team("ask", member="expert", text="Which port?", timeout=60),
        team("claim", card=1),
        team("handoff", card=1, member="expert", text="You know the ports"),
        "Handed on",
    )
    rig.cli("card", "add", "Open the port")
    asker = rig.finish("newcomer", "--team", "--read-only")["id"]
    assert rig.said(asker, "toolResult")[0] == f"{expert} answers:\n8080"
    rig.until(expert, last_text="Taking it over", state="idle")
    card(rig, holder=expert, note="You know the ports")
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(rig.cli, "mail", "ask", expert, "Which host?")
        eventually(lambda: "Which host?" in model.requests[-1].user_texts[-1])
        rig.kill_supervisor()
        assert asking.result().stdout == "The spare one\n"
    late = rig.cli("mail", "ask", expert, "Which path?", "--timeout", 0.2, status=124)
    assert "did not answer within 0.2 s" in late.stderr
    assert f"held by {asker}" in rig.cli("card", "handoff", 1, asker, "Back to you").stdout
    never.set()
