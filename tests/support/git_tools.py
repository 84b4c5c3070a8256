"""Sets real git-crypt, Git LFS and husky up in the project of a `Rig` or a `Tree`."""

import shutil
import subprocess

import pytest

from support.rig import TOOLS

ENCRYPTED, POINTER = b"\0GITCRYPT", b"version https://git-lfs"


def _require(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed, and scripts/test could not fetch it")


def newest_git():
    """Returns the folder that has it."""
    if not (TOOLS / "newest-git/bin/git").exists():
        pytest.skip("scripts/test could not fetch a recent git")
    return TOOLS / "newest-git/bin"


def use_git_crypt(site):
    _require("git-crypt")
    site.git("crypt", "init")
    site.commit({"secret/.gitattributes": "*.key filter=git-crypt diff=git-crypt\n", "secret/a.key": "old\n"})


def use_lfs(site):
    _require("git-lfs")
    site.git("lfs", "install", "--local")
    site.commit(
        {"large/.gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "large/a.bin": "old\n"}
    )


def use_husky(site, hooks):
    """`hooks` has the script of each by its name."""
    site.commit({f".husky/{name}": script for name, script in hooks.items()})
    node = shutil.which("node", path=TOOLS / "node/bin") or "node"
    subprocess.run([node, TOOLS / "husky/node_modules/.bin/husky"], cwd=site.project, check=True)


def stored(site, path):
    """Returns a file as main has it, which is what a push would send."""
    command = ["git", "cat-file", "blob", f"main:{path}"]
    return subprocess.run(command, cwd=site.project, capture_output=True, check=True).stdout
