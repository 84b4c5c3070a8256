"""A real terminal: tmux, on a socket of its own."""

import re
import shutil
import subprocess
from itertools import chain
from pathlib import Path

from support.rig import COMMAND, TOOLS, eventually

TMUX = shutil.which("tmux") or str(TOOLS / "tmux" / "bin" / "tmux")
PROMPT = "shell%"
# A terminal sends this when it gains the focus. It does nothing, but tells the board that no word follows.
_FOCUS_IN = "\x1b[I"


class Terminal:
    def __init__(self, rig, name, size=(100, 30), env=None):
        self._socket = rig.home / name
        self._env = rig.env | {"PATH": f"{Path(COMMAND).parent}:{rig.env['PATH']}"} | (env or {})
        config = rig.home / "tmux.conf"
        config.write_text(
            "set -g default-terminal screen-256color\nset -g status off\nset -s escape-time 0\n"
        )
        self.tmux(
            "-f",
            config,
            "new-session",
            "-d",
            "-x",
            size[0],
            "-y",
            size[1],
            "-c",
            rig.project,
            f"PS1='{PROMPT} ' exec sh",
        )
        self.see(PROMPT)

    def tmux(self, *arguments, check=True, **options):
        command = [TMUX, "-u", "-S", self._socket, *arguments]
        return subprocess.run(
            list(map(str, command)), env=self._env, capture_output=True, text=True, check=check, **options
        ).stdout

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def ask(self, template):
        return self.tmux("display-message", "-p", template).strip()

    def press(self, *keys):
        """Presses each key by itself, with no wait. Letters given to `type` make words instead."""
        sent = [[key, _FOCUS_IN] if len(key) == 1 and key.isalnum() else [key] for key in keys]
        self.tmux("send-keys", *chain.from_iterable(sent))

    def escape(self, text):
        """Presses Esc to close what shows this text.

        An Esc that is read together with the next key is Alt, so this waits for the text to go. It first
        waits for it to come: a text that is not yet painted would seem to have gone.
        """
        self.see(text)
        self.press("Escape")
        self.gone(text)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def send(self, text):
        self.type(text)
        self.press("Enter")

    def run(self, command):
        self.send(f"clear; {command}")

    def paste(self, text):
        self.tmux("load-buffer", "-", input=text)
        self.tmux("paste-buffer", "-p")

    def click(self, text, button=0):
        row = next(number for number, line in enumerate(self.see(text).splitlines(), 1) if text in line)
        self.type(f"\x1b[<{button};10;{row}M" + (f"\x1b[<{button};10;{row}m" if button < 64 else ""))

    def until(self, condition, what):
        return eventually(
            lambda: (screen := self.screen()) and condition(screen) and screen,
            lambda: f"{what} in\n{self.screen()}",
        )

    def see(self, *texts):
        return self.until(lambda screen: all(text in screen for text in texts), texts)

    def match(self, pattern):
        return self.until(lambda screen: re.search(pattern, screen), pattern)

    def gone(self, text):
        return self.until(lambda screen: text not in screen, f"no {text}")

    def selected(self, text):
        return self.match(f"(?m)^▌.*{re.escape(text)}")

    def close(self):
        self.tmux("kill-server", check=False)
