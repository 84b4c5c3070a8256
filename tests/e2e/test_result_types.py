"""Each request's answer has exactly the type that the request declares."""

import json
from typing import Any, get_args, get_origin, get_type_hints, is_typeddict

import pytest
from agent_board.actors.api.table import REQUESTS
from agent_board.domain.review.discarding import DiscardRequest
from agent_board.domain.scheduling import attempts
from agent_board.domain.session import commands
from agent_board.domain.session.state import State
from agent_board.domain.task import Launch, Task
from agent_board.protocol import rows, teams
from agent_board.protocol.adopting import Adopt, Import, ListAdoptable
from agent_board.protocol.board_state import Recall, Remember
from agent_board.protocol.changes import CountChanges, Diff, ExportDiff
from agent_board.protocol.disk import Clean
from agent_board.protocol.landing import Check, Commit, ListChecks, MergeMany, PreviewLanding, Push, SaveCheck
from agent_board.protocol.machines import (
    AddMachine,
    ConnectMachine,
    ListMachines,
    Move,
    ReadManifest,
    RemoveMachine,
    StopMachine,
)
from agent_board.protocol.output import ReadOutput
from agent_board.protocol.plans import (
    ApprovePlan,
    EditPlan,
    NewPlan,
    ReadPlanFile,
    ShowPlan,
    SkipTask,
    StartPlan,
)
from agent_board.protocol.pull_requests import (
    DeliverByRequest,
    Propose,
    ReadFailedChecks,
    ReadRequestTexts,
    SendFailedChecks,
    Sync,
)
from agent_board.protocol.reports import Recap, Usage
from agent_board.protocol.request import new_id
from agent_board.protocol.review import (
    AddComment,
    AskForReview,
    Discard,
    EditComment,
    ListComments,
    MarkFiles,
    ReadFile,
    ReadHunks,
    ReadReview,
    RemoveComment,
    SendComments,
)
from agent_board.protocol.sessions import Act, Enter, FindDirectory, FindMachine, ListRuns, PickAttempt, Purge
from agent_board.protocol.starting import (
    DescribeCheckout,
    Dispatch,
    DispatchEach,
    DispatchMany,
    DispatchOnce,
    Fork,
    ListAgents,
    ListModels,
    OfferSetUp,
    Prewarm,
    SaveSetUp,
)
from agent_board.protocol.surroundings import DescribeAgents, DescribePi, ListPaths, ReadBoardSettings
from agent_board.protocol.teams import StartCard, TeamAction
from agent_board.protocol.watching import Follow, Hello, Search, Show, Watch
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
    if kind in (object, Any):
        return True
    if arguments:
        return any(value == each if isinstance(each, str) else fits(value, each) for each in arguments)
    return isinstance(value, int | float if kind is float else kind)


def test_every_state_is_named():
    assert set(get_args(rows.StateName)) == set(State)


def test_a_real_supervisor_answers_with_the_declared_types(rig, repo, model, github, machines):
    asked, here, session = set(), str(repo), "0000abcd"

    def ask(request, kind=None):
        asked.add(type(request))
        result = rig.ask(request)
        assert fits(result, kind or get_args(type(request).__orig_bases__[0])[0]), (request, result)
        return result

    def team(name, *arguments, **fields):
        action: TeamAction = getattr(teams, name)
        return ask(action.request(here, *arguments, **fields), get_args(get_type_hints(teams)[name])[0])

    outside = rig.agent / "sessions/elsewhere/old.jsonl"
    outside.parent.mkdir(parents=True)
    outside.write_text(json.dumps({"type": "session", "version": 3, "id": "old", "cwd": here}) + "\n")
    (rig.home / "node/views/unreadable").mkdir(parents=True)
    model.on("task", bash("echo new > new.txt"), ASK)
    rig.cli("supervisor", "start")

    ask(Dispatch(Task(session, "task", here, worktree=True)))
    rig.until(session, lambda row: row["dialog"] and row["changes"])
    assert ask(Show(session))["worktree"]
    assert ask(Diff(session))
    assert ask(ExportDiff(session))["data"]
    assert ask(CountChanges(session))["paths"]
    assert ask(Search("task"))
    assert ask(DescribeCheckout(here))["has_commit"]
    assert ask(PreviewLanding(session))["changes"]["paths"]
    assert ask(Usage("model"))[0]["key"] == "scripted/large"
    job = Task("", "true {item}", str(rig.project), launch=Launch(shell="true {item}"))
    assert ask(DispatchEach(job, {new_id(): "one"}))["name"] == "one"
    assert ask(Recap(0))["cost"] > 0
    assert ask(ListChecks(session))["repository"] is None
    assert ask(OfferSetUp(here)) is None
    ask(SaveSetUp(here, ""))
    ask(SaveCheck(session, ""))
    ask(Act(session, commands.Stop()))
    assert ask(ListRuns(session))[0]["changes"]
    ask(AddComment(session, "key", "new.txt", "Why?", 1))
    ask(EditComment(session, 1, "What for?"))
    assert ask(ListComments(session))
    review = ask(ReadReview(session))
    assert ask(ReadHunks(session, review["before"], review["after"], 0))
    assert ask(ReadFile(session, review["after"], "new.txt"))
    ask(MarkFiles(session, review["base"], review["after"], ("new.txt",)))
    ask(Discard(session, DiscardRequest("discard", ("new.txt",))))
    ask(Discard(session, DiscardRequest("undo", undo=True)))
    ask(SendComments(session, "send"))
    ask(RemoveComment(session, 1))
    ask(Act(session, commands.Stop()))
    rig.git("config", "agent-board.check", "true")
    ask(Check(session))
    assert ask(Clean(dry_run=True))["places"]
    ask(Enter(session))
    ask(FindDirectory(session))
    assert ask(ReadOutput(session))["data"]
    assert ask(MergeMany(("nobody",)))[0]["refusal"]
    ask(Commit(session))
    ask(Push(session, as_is=True))
    github.team.push({"theirs": "x\n"})
    assert ask(Propose(session))["pull_request"] and ask(Sync((session,)))[0]["taken"]
    github.pulls[0].ci("FAILURE", "It broke")
    assert ask(ReadFailedChecks(session)) and ask(ReadRequestTexts(session))
    assert ask(SendFailedChecks(session, "log"))
    rig.settled(session)
    assert ask(DispatchOnce((Task(new_id(), "true", here, launch=Launch(shell="true"), once="key"),)))[
        "first"
    ]
    ask(DeliverByRequest(session))
    assert ask(AskForReview(session, "review"))["state"]
    ask(Act(session, commands.Stop()))
    text = (
        "budget = 1\n[tasks.one]\nprompt = 'Talk'\ntimeout = 9\n[tasks.two]\nprompt = 'Talk'\nafter = ['one']"
    )
    plan = ask(StartPlan(Task(new_id(), text, here)))["id"]
    ask(SkipTask(plan, "two"))
    ask(EditPlan(plan, ask(ReadPlanFile(plan))))
    assert ask(ApprovePlan(plan))["plan"]["tasks"]
    assert ask(ShowPlan(plan))["tasks"][0]["options"]
    ask(NewPlan(Task(new_id(), "A goal", here)))
    ask(Fork(session, "0000beef"))
    rivals = attempts.tasks_for(Task(session, "try", here), ["large"] * 2, ["0000aaaa", "0000bbbb"])
    assert ask(DispatchMany(rivals, as_rivals=True))[0]["attempt"]
    assert ask(PickAttempt("0000aaaa"))["archived"]
    assert ask(ListAdoptable())
    ask(Purge(ask(Adopt("0000cafe", str(outside)))["id"]))
    assert ask(Import(str(rig.home / "node")))["skipped"]
    assert ask(ListModels(here))["models"]
    assert ask(ListAgents(here))
    assert ask(DescribeAgents(here))["agents"]
    assert ask(DescribePi(here))["plain"]
    assert ask(ListPaths(here))
    rig.configure('[keys]\npin = "p"\n[commands.lint]\nrun = "true"')
    assert ask(ReadBoardSettings())["commands"]
    ask(Remember("draft", "text"))
    assert ask(Recall())
    for request in (Watch(), Follow(None), Prewarm()):
        ask(request)

    team("ADD", text="A card")
    team("LIMIT", 3, text="plan")
    team("LEAD", member="user")
    team("MAIL", member=session, text="Hello")
    assert team("CLAIM_PATHS", member=session, paths=("src",))
    assert all((team("CARDS"), team("MEMBERS"), team("INBOX", member=session)))
    ask(StartCard(here, 1, "0000f00d", check="true"))

    machines.start()
    ask(AddMachine("box", "box"))
    assert ask(Move("0000beef", "box"))["machine"] == "box"
    assert ask(ListMachines()) and ask(ConnectMachine("box"))["connected"]
    assert ask(FindMachine("0000beef")) == "box"
    ask(StopMachine("box"))
    ask(RemoveMachine("box", force=True))
    rig.configure('[machines.pods]\nkubernetes = "none"\nimage = "any"')
    assert ask(ReadManifest("pods"))["items"]
    assert asked | {Hello} == {kind for kind, _ in REQUESTS.values() if kind.reach != "link"}


@pytest.mark.no_short_cuts
def test_the_everyday_verbs_import_no_slow_library(rig):
    job = rig.run("true", "--shell")
    for verb in (
        ["run", "--shell", "true"],
        ["list"],
        ["attach", "--help"],
        ["show", job],
        ["wait", job],
        ["pin", job],
        ["card", "list"],
    ):
        report = rig.cli(*verb, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
        assert imported & {"click", "cattrs", "trio", "urwid", "git"} == {"click"}
        assert "attrs" not in imported or verb[0] in ("pin", "card")
