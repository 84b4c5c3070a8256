"""Makes an archive of this very installation, with the libraries that it needs, for another machine."""

import io
import os
import re
import tarfile
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

_NAME = "agent-board"


@cache
def _libraries() -> list[metadata.Distribution]:
    found: dict[str, metadata.Distribution] = {}
    wanted = [_NAME]
    while wanted:
        # A requirement that is not installed is one for another Python or system.
        with suppress(metadata.PackageNotFoundError):
            library = metadata.distribution(wanted.pop())
            if found.setdefault(library.name, library) is library:
                required = (each for each in library.requires or () if "extra ==" not in each)
                wanted += [re.split(r"[^\w.-]", each)[0] for each in required]
    return list(found.values())


def compiled_libraries() -> list[str]:
    """Returns each library that was built for this kind of machine, as `module=requirement`."""
    return sorted(
        {
            f"{file.parts[0].partition('.')[0]}={library.name}=={library.version}"
            for library in _libraries()
            for file in library.files or ()
            if file.suffix == ".so"
        }
    )


def archive() -> bytes:
    package, packed = Path(__file__).parents[2], io.BytesIO()
    # An editable installation lists none of its own files.
    files = {
        str(Path(folder, name).relative_to(package.parent)): Path(folder, name)
        for folder, _, names in os.walk(package, followlinks=True)
        for name in names
    }
    for library in _libraries():
        listed = (each for each in library.files or () if each.parts[0] != ".." and each.suffix != ".pth")
        files |= {str(each): Path(each.locate()) for each in listed if each.name != "direct_url.json"}
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=3, dereference=True) as archived:
        for name, file in files.items():
            if file.suffix != ".pyc" and file.is_file():
                archived.add(file, name)
    return packed.getvalue()
