"""A push takes one branch to the remote that git would choose, and never forces or prompts."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from agent_board.domain.errors import Refusal
from agent_board.domain.worktree import Target, Worktree
from agent_board.workspace.publishing.pushing import push_branch
from agent_board.workspace.remotes.branches import choose_remote
from attrs import evolve
from support.scratch_repository import Repository

BRANCH = "board/task"


@pytest.fixture
def home(tmp_path):
    """A checkout with the remote `origin`, which is the bare repository `home.origin`."""
    home = Repository.create(tmp_path / "home", {"file": "text"})
    home.origin, home.tree = Repository(tmp_path / "origin.git"), Repository(tmp_path / "tree")
    home.run("init", "--bare", home.origin.root)
    home.run("remote", "add", "origin", home.origin.root)
    home.run("worktree", "add", "-b", BRANCH, home.tree.root)
    home.tree.commit({"new": "work"})
    home.worktree = Worktree(str(home.tree.root), BRANCH, None, str(home.root), Target("main"), "ready")
    return home


def push(home, **variables):
    return push_branch(
        home.git.using(**variables), home.worktree, home.run("rev-parse", BRANCH), Target(BRANCH, "origin")
    )


def test_the_remote_is_chosen_as_git_chooses_it(home):
    def chosen(asked_for=None):
        return choose_remote(home.git, BRANCH, asked_for)

    home.run("remote", "add", "fork", "/nowhere")
    assert (chosen(), chosen("fork")) == ("origin", "fork")
    for odd in ("--mirror", "", str(home.origin.root)):
        with pytest.raises(Refusal, match="one of these: fork, origin"):
            chosen(odd)
    home.run("remote", "rename", "origin", "upstream")
    with pytest.raises(Refusal, match="--remote"):
        chosen()
    home.run("remote", "remove", "fork")
    assert chosen() == "upstream"
    for key in (f"branch.{BRANCH}.remote", "remote.pushDefault", f"branch.{BRANCH}.pushRemote"):
        home.run("config", key, f"by-{key}")
        assert chosen() == f"by-{key}"


def test_no_setting_makes_it_push_more_or_force(home):
    home.tree.run("tag", "-a", "-m", "A tag", "v1")
    settings = {
        "push.default": "matching",
        "push.followTags": "true",
        "remote.origin.mirror": "true",
        "remote.origin.push": "+refs/heads/*:refs/heads/elsewhere/*",
    }
    for key, value in settings.items():
        home.run("config", key, value)
    assert [push(home), push(home)] == [(True, ""), (False, "")]
    pushed = f"{home.run('rev-parse', BRANCH)} commit\trefs/heads/{BRANCH}"
    assert home.origin.run("for-each-ref") == pushed
    home.tree.run("commit", "--amend", "-m", "Rewritten")
    with pytest.raises(Refusal, match="never forces"):
        push(home)
    assert home.origin.run("for-each-ref") == pushed


def test_a_remote_at_a_relative_path_is_found_from_the_checkout(home):
    home.run("worktree", "move", home.tree.root, deeper := home.root / ".git/elsewhere")
    home.worktree = evolve(home.worktree, path=str(deeper))
    home.run("remote", "set-url", "origin", "../origin.git")
    assert push(home) == (True, "")
    assert home.origin.run("show", f"{BRANCH}:new") == "work"


def test_what_a_hook_on_either_side_says_is_passed_on(home):
    home.write({".git/hooks/pre-push": "#!/bin/sh\necho lint fails in $(ls); exit 1"})
    with pytest.raises(Refusal, match="lint fails in file new"):
        push(home)
    home.write({".git/hooks/pre-push": None})
    home.origin.write({"hooks/pre-receive": "#!/bin/sh\necho Sign your commits; exit 1"})
    with pytest.raises(Refusal, match=r"origin refused .* \(pre-receive hook declined\) Sign your commits"):
        push(home)
    home.origin.write({"hooks/pre-receive": "#!/bin/sh\nprintf '\\n\\033[1mOpen a pull request\\n\\n'"})
    assert push(home) == (True, "Open a pull request")


def test_a_password_comes_from_a_credential_helper_or_not_at_all(home, tmp_path):
    offered = []

    class WantsPassword(BaseHTTPRequestHandler):
        def do_GET(self):
            offered.append(self.headers["Authorization"])
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="test"')
            self.end_headers()

    home.write({".git/ask": f"#!/bin/sh\ntouch {tmp_path}/asked"})
    ask = str(home.root / ".git/ask")
    home.run("config", "core.askPass", ask)
    with HTTPServer(("127.0.0.1", 0), WantsPassword) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            home.run("remote", "set-url", "origin", f"http://127.0.0.1:{server.server_port}/repo.git")
            with pytest.raises(Refusal, match=f"could not read Username.* push origin {BRANCH}`"):
                push(home, GIT_ASKPASS=ask, SSH_ASKPASS=ask, GIT_TERMINAL_PROMPT="1")
            home.run("config", "credential.helper", "!echo username=me; echo password=secret; :")
            with pytest.raises(Refusal, match="Authentication failed"):
                push(home)
        finally:
            server.shutdown()
    assert not (tmp_path / "asked").exists() and offered[-1] == "Basic bWU6c2VjcmV0"


def test_ssh_has_neither_a_terminal_nor_a_window_to_ask_in(home):
    report = '(: </dev/tty) 2>/dev/null && tty=yes; echo "$SSH_ASKPASS $SSH_ASKPASS_REQUIRE ${tty:-no}" >&2'
    home.write({".git/ssh": f"#!/bin/sh\n{report}; exit 255"})
    home.run("remote", "set-url", "origin", "example.invalid:repo.git")
    with pytest.raises(Refusal, match="false never no"):
        push(home, GIT_SSH=str(home.root / ".git/ssh"), SSH_ASKPASS="window", SSH_ASKPASS_REQUIRE="force")
