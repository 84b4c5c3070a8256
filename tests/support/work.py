"""Sessions with work in a worktree, and a user's git set-up around them."""

from pathlib import Path


def isolated(rig, *turns, flags=(), **options):
    """Runs real Pi in a worktree until it settles. Returns the session's id and its worktree."""
    prompt = f"task {len(rig.model.requests)}."
    rig.model.on(prompt, *turns, "Done")
    row = rig.finish(prompt, "--worktree", *flags, **options)
    return row["id"], Path(row["worktree"]["path"])


def isolated_job(rig, command, *flags):
    """The same with a shell job, which is much quicker where no reply is needed."""
    row = rig.finish(command, "--shell", "--worktree", *flags)
    assert row["state"] == "completed", row
    return row["id"], Path(row["worktree"]["path"])


def snapshot(rig):
    """All that a user would notice about their checkout."""
    files = {
        path: path.read_bytes()
        for path in rig.project.rglob("*")
        if path.is_file() and ".git" not in path.parts
    }
    return files, rig.git("status", "--porcelain=v2", "--branch"), (rig.project / ".git/MERGE_HEAD").exists()


def hook(rig, name, body):
    (rig.project / ".git/hooks").mkdir(exist_ok=True)
    return Path(rig.script(name, body)).rename(rig.project / ".git/hooks" / name)


def smudge_filter(rig, body):
    """Has git run `body` before it writes a .dat file into a checkout, with the file's name in $1."""
    rig.commit({".gitattributes": "*.dat filter=probe\n"})
    rig.git("config", "filter.probe.smudge", rig.script("smudge", f"{body}\ncat") + " %f")
    rig.git("config", "filter.probe.clean", "cat")
    rig.git("config", "filter.probe.required", "true")
