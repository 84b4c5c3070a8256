"""Measures many tasks at once: a whole night, thirty against bare Pi, and how the cost grows with more."""

import subprocess
from contextlib import closing
from statistics import median

from agent_board.demo.model import ModelRequest, Turn, call
from instruments import cpu_seconds, megabytes, now, open_board, repository, spawn_time
from night_shift import night_shift
from support.rig import COMMAND, Rig, rigged

ROUNDS = 3
AT_A_TIME = 8
# What someone without the board would run for each item, which is in $1. Git can fail if it makes two
# worktrees at once, so they take turns at that.
BY_HAND = (
    'flock .git git worktree add -q "$TREES/$1" && cd "$TREES/$1" && pi -p "Write $1" </dev/null >/dev/null'
)


def night() -> None:
    with rigged() as rig:
        for name, figure in night_shift(rig, count=30).items():
            print(f"Night shift, {name}: {figure}")


def thirty() -> None:
    ours, plain = [], []
    for _ in range(ROUNDS):
        with rigged() as rig:
            _prepare(rig)
            plain.append(_time_by_hand(rig, _items(30)))
            ours.append(_time_on_the_board(rig, _items(30)))
    ratios = ", ".join(f"{a / b:.2f}" for a, b in zip(ours, plain, strict=True))
    print(f"Thirty tasks: {median(ours):.1f} s against {median(plain):.1f} s with xargs; ratios {ratios}")


def growth() -> None:
    for count in (30, 300):
        with rigged() as rig:
            _prepare(rig)
            pid = rig.address.pid()
            cpu, memory = cpu_seconds(pid), megabytes(pid)
            seconds = _time_on_the_board(rig, _items(count))
            print(
                f"{count} tasks, for each: {seconds / count:.2f} s, "
                f"{(cpu_seconds(pid) - cpu) / count * 1000:.0f} ms of the supervisor's CPU, "
                f"{(megabytes(pid) - memory) / count * 1000:.0f} KB more of its memory"
            )


def thousand() -> None:
    with rigged() as rig:
        _prepare(rig)
        spawn = spawn_time(rig)
        with closing(open_board(rig)) as board:
            board.answers("i", "start+attach")
            (listing := rig.home / "items").write_text(_items(1000))
            command = [COMMAND, "run", "--each", listing, "Write {item}"]
            began, paints = now(), []
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            with subprocess.Popen(command, env=rig.env, cwd=rig.project, **quiet) as verb:
                while verb.poll() is None:
                    # Each is a letter that nothing else on the screen has.
                    letter = chr(ord("а") + len(paints) % 32)
                    paints.append(board.answers(letter, letter, after=0.02))
            seconds = now() - began
        assert len(rig.rows()) == 1001
    print(
        f"Accepting 1000 items: {seconds:.2f} s, {seconds / spawn:.2f} spawn; key to paint meanwhile "
        f"{median(paints) * 1000:.0f} ms, at worst {max(paints) * 1000:.0f} ms"
    )


def _prepare(rig: Rig) -> None:
    """Makes a repository, a model that writes one file for any task, and a supervisor that has run one."""

    def one_step(request: ModelRequest) -> Turn:
        has_written = request.body["messages"][-1]["role"] == "tool"
        return Turn("Done.") if has_written else call("write", path="result.txt", content="result\n")

    repository(rig, 100)
    rig.configure(f"max_running = {AT_A_TIME}")
    rig.model.unscripted = one_step
    rig.cli("stop", rig.finish("Warm up", "--worktree")["id"])


def _items(count: int) -> str:
    return "".join(f"item-{number}\n" for number in range(count))


def _time_on_the_board(rig: Rig, items: str) -> float:
    command, began = [COMMAND, "run", "--each", "-", "--wait", "Write {item}"], now()
    subprocess.run(
        command, input=items, text=True, env=rig.env, cwd=rig.project, capture_output=True, check=True
    )
    return now() - began


def _time_by_hand(rig: Rig, items: str) -> float:
    command, began = ["xargs", f"-P{AT_A_TIME}", "-n1", "sh", "-c", BY_HAND, "sh"], now()
    variables = rig.env | {"TREES": str(rig.home / "by-hand")}
    subprocess.run(command, input=items, text=True, env=variables, cwd=rig.project, check=True)
    return now() - began
