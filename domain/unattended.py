"""Keeps a session's commands from waiting for a person at a terminal, where there is none."""

from collections.abc import Mapping

_EDITORS = ("EDITOR", "VISUAL")
# With the second, gpg would ask for a passphrase on whichever terminal the session was started from.
_DROPPED = ("GIT_SEQUENCE_EDITOR", "GPG_TTY")


def unattended(variables: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables with every editor replaced by `true`, which leaves the text as it is."""
    kept = {name: value for name, value in variables.items() if name not in _DROPPED}
    editors = dict.fromkeys(("GIT_EDITOR", *_EDITORS), "true")
    # A variable would outrank `git -c sequence.editor=…`, with which a script steers a rebase.
    return with_git_setting(kept | editors, "sequence.editor", "true")


def with_users_editors(variables: Mapping[str, str], users: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables for an interactive Pi, which opens the user's editor for whoever attaches."""
    others = {name: value for name, value in variables.items() if name not in _EDITORS}
    return others | {name: users[name] for name in _EDITORS if name in users}


def with_git_setting(variables: dict[str, str], key: str, value: str) -> dict[str, str]:
    """Returns the variables with one more of the settings that git reads from its environment."""
    given = variables.get("GIT_CONFIG_COUNT", "")
    count = int(given) if given.isdecimal() else 0
    return variables | {
        "GIT_CONFIG_COUNT": str(count + 1),
        f"GIT_CONFIG_KEY_{count}": key,
        f"GIT_CONFIG_VALUE_{count}": value,
    }
