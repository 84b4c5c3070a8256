"""Reads how a site-packages folder leads Python into a checkout, and rewrites that to lead to a worktree.

An editable install is a .pth file, which Python reads as it starts. Each of its lines either names a folder
to import from, or begins with `import` and is run. Such a line usually imports a *finder*: a module beside
it, in which the project's folders are string literals.
"""

import ast
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from attrs import Factory, define

from .counterparts import Counterparts

_PATH_LITERAL = re.compile(r"""'/(?:[^'\\\n]|\\.)*'|"/(?:[^"\\\n]|\\.)*\"""")


@define
class Editables:
    # Every .pth file, and each finder that names a checkout, by name and as the worktree needs it.
    files: dict[str, str] = Factory(dict)
    # The worktree's folders that would have to be on Python's path to have much the same effect.
    import_folders: list[Path] = Factory(list)
    # Whether any of the files named a checkout.
    leads_to_checkout: bool = False


def read_editables(site: Path, counterparts: Counterparts) -> Editables:
    found = Editables()

    def follow(path: Path, *, is_module: bool) -> Path:
        if counterparts.of(path) is None:
            return path
        found.leads_to_checkout = True
        followed = counterparts.follow(path)
        if followed != path:
            module = followed.parent if followed.name == "__init__.py" else followed
            found.import_folders.append(module.parent if is_module else followed)
        return followed

    def follow_literal(literal: re.Match[str]) -> str:
        with suppress(SyntaxError, ValueError):
            path = Path(ast.literal_eval(literal[0]))
            if (followed := follow(path, is_module=True)) != path:
                return repr(str(followed))
        return literal[0]

    def follow_line(line: str) -> str:
        if not line.strip() or line.startswith("#"):
            return line
        if not line.startswith(("import ", "import\t")):
            path = Path(os.path.normpath(site / line.rstrip()))
            return str(path if path.is_relative_to(site) else follow(path, is_module=False))
        for module in re.findall(r"\bimport\s+(\w+)", line):
            source = _read(site / f"{module}.py")
            if (rewritten := _PATH_LITERAL.sub(follow_literal, source)) != source:
                found.files[f"{module}.py"] = rewritten
        return _PATH_LITERAL.sub(follow_literal, line)

    for file in sorted(site.glob("[!.]*.pth")):
        found.files[file.name] = "".join(f"{follow_line(line)}\n" for line in _read(file).splitlines())
    return found


def installed_copies(site: Path, counterparts: Counterparts) -> list[Path]:
    """Returns the metadata folder of each package that was copied in from a checkout, not linked to it."""
    copies = []
    for record in site.glob("*.dist-info/direct_url.json"):
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            origin = json.loads(_read(record))
            source = Path(unquote(urlsplit(origin["url"]).path))
            if not origin["dir_info"].get("editable") and counterparts.of(source):
                copies.append(record.parent)
    return copies


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).removeprefix("\ufeff")
    except OSError:
        return ""
