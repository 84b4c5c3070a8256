"""Each request's answer has exactly the type that the request declares."""

import json
from typing import get_args, get_origin, get_type_hints, is_typeddict

import pytest
from agent_board.domain.review.discarding import DiscardRequest
from agent_board.domain.scheduling import attempts
from agent_board.domain.scheduling.tasks import Task
from agent_board.domain.session import commands
from agent_board.domain.session.parts.launch import Launch
from agent_board.domain.session.state import State
from agent_board.protocol import messages, results, team_actions
from agent_board.protocol.messages import AnyRequest, Request
from agent_board.protocol.team_actions import TeamAction
from support.rig import ASK, bash


def fits(value, kind):
    """Says whether JSON is of a type, with no field missing and none to spare."""
    origin, arguments = get_origin(kind), get_args(kind)
    if is_typeddict(kind):
        fields = get_type_hints(kind)
        same_keys = isinstance(value, dict) and value.keys() == fields.keys()
        return same_keys and all(fits(value[key], fields[key]) for key in fields)
    if origin is list:
        return isinstance(value, list) and all(fits(item, arguments[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(fits(item, arguments[1]) for item in value.values())
    if arguments:
        return any(value == each if isinstance(each, str) else fits(value, each) for each in arguments)
    return isinstance(value, int | float if kind is float else kind)


def test_every_request_can_be_parsed_and_every_state_is_named():
    declared = {kind for kind in vars(messages).values() if Request in getattr(kind, "__bases__", ())}
    assert declared == set(get_args(AnyRequest))
    assert set(get_args(results.StateName)) == set(State)


def test_a_real_supervisor_answers_with_the_declared_types(rig, repo, model):
    asked, here, session = set(), str(repo), "0000abcd"

    def ask(request, kind=None):
        asked.add(type(request))
        result = rig.ask(request)
        assert fits(result, kind or get_args(type(request).__orig_bases__[0])[0]), (request, result)
        return result

    def team(name, *arguments, **fields):
        action: TeamAction = getattr(team_actions, name)
        return ask(
            action.request(here, *arguments, **fields), get_args(get_type_hints(team_actions)[name])[0]
        )

    outside = rig.agent / "sessions/elsewhere/old.jsonl"
    outside.parent.mkdir(parents=True)
    outside.write_text(json.dumps({"type": "session", "version": 3, "id": "old", "cwd": here}) + "\n")
    (rig.home / "node/views/unreadable").mkdir(parents=True)
    model.on("task", bash("echo new > new.txt"), ASK)
    rig.cli("supervisor", "start")

    ask(messages.Dispatch(Task(session, "task", here, worktree=True)))
    rig.until(session, lambda row: row["dialog"] and row["changes"])
    assert ask(messages.Show(session))["worktree"]
    assert ask(messages.Diff(session))
    assert ask(messages.ExportDiff(session))
    assert ask(messages.CountChanges(session))["paths"]
    assert ask(messages.Search("task"))
    assert ask(messages.DescribeCheckout(here))["has_commit"]
    assert ask(messages.PreviewLanding(session))["changes"]["paths"]
    assert ask(messages.Usage("model"))[0]["key"] == "scripted/large"
    job = Task("", "true {item}", str(rig.project), launch=Launch(shell="true {item}"))
    assert ask(messages.DispatchEach(job, {messages.new_id(): "one"}))["name"] == "one"
    assert ask(messages.Recap(0))["cost"] > 0
    assert ask(messages.ListChecks(session))["repository"] is None
    assert ask(messages.OfferSetUp(here)) is None
    ask(messages.SaveSetUp(here, ""))
    ask(messages.SaveCheck(session, ""))
    ask(messages.Act(session, commands.Stop()))
    assert ask(messages.ListRuns(session))[0]["changes"]
    ask(messages.AddComment(session, "key", "new.txt", "Why?", 1))
    ask(messages.EditComment(session, 1, "What for?"))
    assert ask(messages.ListComments(session))
    review = ask(messages.ReadReview(session))
    assert ask(messages.ReadHunks(session, review["before"], review["after"], 0))
    assert ask(messages.ReadFile(session, review["after"], "new.txt"))
    ask(messages.MarkFiles(session, review["base"], review["after"], ("new.txt",)))
    ask(messages.Discard(session, DiscardRequest("discard", ("new.txt",))))
    ask(messages.Discard(session, DiscardRequest("undo", undo=True)))
    ask(messages.SendComments(session, "send"))
    ask(messages.RemoveComment(session, 1))
    ask(messages.Act(session, commands.Stop()))
    rig.git("config", "agent-board.check", "true")
    ask(messages.Check(session))
    assert ask(messages.MergeMany(("nobody",)))[0]["refusal"]
    ask(messages.Commit(session))
    rig.git("init", "--bare", rig.home / "origin.git")
    rig.git("remote", "add", "origin", rig.home / "origin.git")
    ask(messages.Push(session))
    ask(messages.Fork(session, "0000beef"))
    rivals = attempts.tasks_for(Task(session, "try", here), ["large"] * 2, ["0000aaaa", "0000bbbb"])
    assert ask(messages.DispatchMany(rivals, as_rivals=True))[0]["attempt"]
    assert ask(messages.PickAttempt("0000aaaa"))["archived"]
    assert ask(messages.ListAdoptable())
    ask(messages.Purge(ask(messages.Adopt("0000cafe", str(outside)))["id"]))
    assert ask(messages.Import(str(rig.home / "node")))["skipped"]
    assert ask(messages.ListModels(here))["models"]
    assert ask(messages.ListAgents(here))
    ask(messages.Remember("draft", "text"))
    assert ask(messages.Recall())
    for request in (messages.Watch(), messages.Follow(None), messages.Prewarm()):
        ask(request)

    team("ADD", text="A card")
    team("LIMIT", 3, text="plan")
    team("LEAD", member="user")
    team("MAIL", member=session, text="Hello")
    assert team("CLAIM_PATHS", member=session, paths=("src",))
    assert all((team("CARDS"), team("MEMBERS"), team("INBOX", member=session)))
    ask(messages.StartCard(here, 1, "0000f00d", check="true"))
    assert asked | {messages.Hello} == set(get_args(AnyRequest))


@pytest.mark.no_short_cuts
def test_the_everyday_verbs_import_no_slow_library(rig):
    job = rig.run("true", "--shell")
    for verb in (
        ["run", "--shell", "true"],
        ["list"],
        ["show", job],
        ["wait", job],
        ["pin", job],
        ["card", "list"],
    ):
        report = rig.cli(*verb, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
        assert imported & {"click", "cattrs", "trio", "urwid", "git"} == {"click"}
        assert "attrs" not in imported or verb[0] in ("pin", "card")
