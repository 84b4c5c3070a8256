"""Works out what an agent may do from the fields of its file, whichever tool that was written for.

Every field is either obeyed, known to restrict nothing, or a reason to refuse the file. Passing over a
field that we don't know could give the agent more than its author allowed.
"""

import re
from collections.abc import Callable, Mapping
from functools import partial

from attrs import Factory, define

from ..domain.pi_tools import READ_ONLY_TOOLS, WRITING_TOOLS
from ..domain.scheduling.agents import Restrictions
from ..domain.text import one_line
from .agent_tools import allowed_as, denied_as, is_known, listed, plain

# Fields that describe the agent, tune its model or give it something more, as `plain` spells them.
_HARMLESS = re.compile(
    r"name|displayname|title|id|slug|alias(es)?|package|description|summary|whentouse|examples?|triggers?"
    r"|colou?r|icon|emoji|avatar|vibe|persona|role|expertise|domain|capabilities|argumenthint|language"
    r"|authors?|version|licen[sc]e|source|homepage|url|category|tags|keywords|priority|type|kind"
    r"|(created|(last)?updated)(at)?|date|notes?|comment|metadata|advertise|hidden|proactive|userinvocable"
    r"|model|fallbackmodels|thinking|(reasoning)?effort|temperature|topp|(system)?promptmode"
    r"|(runin)?background|async|interactive|inheritcontext|defaultcontext|inheritglobalcontext|memory"
    r"|output|outputtranscript|persistsession|defaultreads|defaultprogress|acceptancerole|handoffs"
    r"|mcpservers|skillpath|allownestedsubagents"
)
_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


@define
class _Draft:
    """What the fields that have been read so far add up to."""

    tools: list[str] | None = None
    all_tools: bool = False
    denied: set[str] = Factory(set)
    read_only: bool = False
    withheld: set[str] = Factory(set)
    timeout: float | None = None


def read_restrictions(fields: Mapping[str, object]) -> tuple[tuple[str, ...] | None, Restrictions]:
    """Returns the agent's tools, or None for Pi's usual ones, and what else binds it.

    Raises ValueError for a field that can't be obeyed.
    """
    draft = _Draft()
    for key, value in fields.items():
        if reader := _READERS.get(plain(key)):
            reader(draft, key, value)
        elif not _HARMLESS.fullmatch(plain(key)):
            raise _not_understood(key)
    tools = draft.tools
    if tools is None and (draft.read_only or draft.denied.issuperset(WRITING_TOOLS)):
        # Pi's usual tools would leave it only `read`, as they search through `bash`.
        tools = list(READ_ONLY_TOOLS)
    if tools is not None:
        tools = [tool for tool in tools if tool not in draft.denied]
        tools = [tool for tool in tools if tool in READ_ONLY_TOOLS or not draft.read_only]
    restrictions = Restrictions(
        read_only=draft.read_only,
        all_tools=draft.all_tools,
        denied_tools=tuple(sorted(draft.denied)),
        withheld=tuple(sorted(draft.withheld)),
        timeout=draft.timeout,
    )
    return None if tools is None else tuple(dict.fromkeys(tools)), restrictions


def _not_understood(key: str, value: object = None) -> ValueError:
    field = one_line(f"{key}: {value}" if isinstance(value, str) else key, 60)
    return ValueError(
        f"“{field}” may restrict the agent in a way that Agent Board can't enforce. "
        "Remove it if the agent may run without"
    )


def _word(value: object) -> str | None:
    """Returns a single value as `plain` spells it, or None for a list or a table."""
    return None if isinstance(value, list | dict) else plain(str(value))


def _is_true(key: str, value: object) -> bool:
    if (word := _word(value)) not in _TRUTH:
        raise ValueError(f"{key} must be true or false")
    return _TRUTH[word]


def _allow(draft: _Draft, key: str, value: object) -> None:
    if isinstance(value, dict):
        _deny(draft, key, [name for name, on in value.items() if not _is_true(f"{key}.{name}", on)])
        return
    if value == "":
        raise ValueError(f"{key} is blank, which means all to some tools and none to others. Write which")
    names = listed(key, value)
    _deny(draft, key, [name[1:] for name in names if name.startswith("-")])
    kept = [name for name in names if not name.startswith("-")]
    if any(name.lower() in ("all", "*") for name in kept):
        draft.all_tools = True
    elif names and (not kept or kept == ["inherit"]):
        pass
    elif draft.tools is not None:
        raise ValueError("it has two lists of allowed tools. Keep one")
    else:
        draft.tools = [allowed_as(name) for name in kept if name.lower() != "none"]


def _deny(draft: _Draft, key: str, value: object) -> None:
    for name in listed(key, value):
        draft.denied |= denied_as(name)


def _read_only(draft: _Draft, key: str, value: object) -> None:
    draft.read_only |= _is_true(key, value)


def _mode(draft: _Draft, key: str, value: object) -> None:
    if _word(value) in ("plan", "readonly"):
        draft.read_only = True
    elif _word(value) not in ("default", "acceptedits", "bypasspermissions", "subagent", "primary", "all"):
        raise _not_understood(key, value)


def _permissions(draft: _Draft, key: str, value: object) -> None:
    """Reads a table that says allow or deny for each tool."""
    if not isinstance(value, dict):
        raise _not_understood(key, value)
    for name, decision in value.items():
        if _word(decision) == "deny" and is_known(name):
            # In such a table, `edit` stands for every change to a file.
            _deny(draft, key, [name, "write"] if plain(name) == "edit" else [name])
        elif _word(decision) != "allow":
            raise _not_understood(f"{key}.{name}", decision)


def _inherits(what: str, draft: _Draft, key: str, value: object) -> None:
    if not _is_true(key, value):
        draft.withheld.add(what)


def _skills(draft: _Draft, _key: str, value: object) -> None:
    """Reads `skills`. A list of them only says which to read first, and Pi offers those among the rest."""
    if _word(value) in ("false", "none"):
        draft.withheld.add("skills")


def _extensions(draft: _Draft, key: str, value: object) -> None:
    if value == [] or _word(value) in ("", "false", "none"):
        draft.withheld.add("extensions")
    elif _word(value) != "true":
        raise _not_understood(key, value)


def _timeout(draft: _Draft, key: str, value: object) -> None:
    if not re.fullmatch(r"[1-9][0-9]{0,11}", milliseconds := _word(value) or ""):
        raise ValueError(f"{key} must be a whole number above 0")
    draft.timeout = int(milliseconds) / 1000


def _only_as(*unrestricted: str) -> "_Reader":
    """Returns the reader of a field that can't be obeyed, and so may only say that nothing is restricted."""

    def read(_draft: _Draft, key: str, value: object) -> None:
        if _word(value) not in unrestricted:
            raise _not_understood(key, value)

    return read


def _switch(usable_if: bool, _draft: _Draft, key: str, value: object) -> None:
    if _is_true(key, value) is not usable_if:
        raise ValueError(f"its “{key}” field switches it off")


_Reader = Callable[[_Draft, str, object], None]
# By each field's name as `plain` spells it.
_READERS: dict[str, _Reader] = {
    **dict.fromkeys(("tools", "allowedtools"), _allow),
    **dict.fromkeys(("disallowedtools", "excludetools", "excludedtools", "deniedtools", "denytools"), _deny),
    "readonly": _read_only,
    **dict.fromkeys(("permissionmode", "sandboxmode", "mode"), _mode),
    **dict.fromkeys(("permission", "permissions"), _permissions),
    "inheritskills": partial(_inherits, "skills"),
    "inheritprojectcontext": partial(_inherits, "context-files"),
    "skills": _skills,
    "extensions": _extensions,
    "timeoutms": _timeout,
    "maxturns": _only_as("0"),
    **dict.fromkeys(("isolation", "isolated", "sandbox"), _only_as("false", "no", "off", "none")),
    "enabled": partial(_switch, True),
    **dict.fromkeys(("disable", "disabled"), partial(_switch, False)),
}
