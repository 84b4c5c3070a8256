"""A remote that a team shares: a bare repository whose main is protected, and a colleague's clone of it.

To git it is at github.com, which the user's config rewrites to a folder.
"""

import subprocess
from pathlib import Path

URL = "https://github.com/{}.git"
SHOP = "acme/shop"
_PROTECTS_MAIN = """#!/bin/sh
while read -r old new ref; do
  [ "$ref" != refs/heads/main ] || [ -n "$MERGE_BUTTON" ] || { echo "main is protected"; exit 1; }
done
"""


class Team:
    def __init__(self, home, project, variables):
        """Gives the repository at `project` its remote. `variables` are the user's."""
        self._variables = {**variables, "GIT_AUTHOR_NAME": "Colleague"}
        self._hub, self.clone, self._log = home / "hub", home / "colleague", home / "fetches"
        self.bare = self.folder_of(SHOP)
        self._log.write_text("")
        self.git("config", "--global", f"url.{self._hub}/.insteadOf", "https://github.com/", cwd=project)
        self.git("clone", "--bare", project, self.bare, cwd=project)
        (hook := self.bare / "hooks/pre-receive").write_text(_PROTECTS_MAIN)
        hook.chmod(0o755)
        self.git("remote", "add", "origin", URL.format(SHOP), cwd=project)
        self.git("fetch", "origin", cwd=project)
        self.git("branch", "--set-upstream-to=origin/main", "main", cwd=project)
        self.git("config", "remote.origin.uploadpack", f"echo >> {self._log}; git-upload-pack", cwd=project)
        self.git("clone", URL.format(SHOP), self.clone, cwd=project)

    def folder_of(self, repository):
        return self._hub / f"{repository}.git"

    def git(self, *arguments, cwd=None, check=True):
        """Runs git as the colleague, by default in their clone."""
        variables = self._variables | {"MERGE_BUTTON": "pressed"}
        command = ["git", *map(str, arguments)]
        done = subprocess.run(command, cwd=cwd or self.clone, env=variables, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    @property
    def fetches(self):
        """How often the user's git has asked the remote for anything."""
        return len(self._log.read_text())

    def tip(self, branch="main", repository=SHOP):
        return self.git(
            "rev-parse", "-q", "--verify", f"refs/heads/{branch}", cwd=self.folder_of(repository), check=False
        )

    def text(self, branch, path, repository=SHOP):
        return self.git("show", f"{branch}:{path}", cwd=self.folder_of(repository))

    def branches(self):
        return self.git("branch", "--format=%(refname:short)", cwd=self.bare).split()

    def push(self, files, branch="main", repository=SHOP):
        """Has the colleague commit files on a branch, which begins at main if it is new."""
        self._check_out(branch if self.tip(branch, repository) else "main", repository)
        for name, text in files.items():
            (path := Path(self.clone, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o755 if text.startswith("#!") else 0o644)
        self.git("add", "--all", "--force")
        self.git("commit", "-m", "Change " + ", ".join(files))
        self.git("push", URL.format(repository), f"HEAD:refs/heads/{branch}")

    def fork(self, repository):
        self.git("clone", "--bare", self.bare, self.folder_of(repository))

    def merge(self, branch, how="squash", repository=SHOP):
        """Does as a forge's button, and deletes the branch."""
        theirs = self._check_out(branch, repository)
        main = self._check_out("main", SHOP)
        if how == "rebase":
            self.git("rebase", "--force-rebase", main, theirs)
        elif how == "squash":
            self.git("merge", "--squash", theirs)
            self.git("commit", "-m", f"Squash {branch}")
        else:
            self.git("merge", "--no-ff", "-m", f"Merge {branch}", theirs)
        self.git("push", "origin", "HEAD:main")
        self.git("push", URL.format(repository), f":refs/heads/{branch}")

    def _check_out(self, branch, repository):
        self.git("fetch", URL.format(repository), branch)
        self.git("checkout", "--detach", "FETCH_HEAD")
        return self.git("rev-parse", "HEAD")

    def go_offline(self):
        self._hub.rename(f"{self._hub}.away")

    def come_back(self):
        Path(f"{self._hub}.away").rename(self._hub)
