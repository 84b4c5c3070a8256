"""Makes one request to GitHub by running `gh api`, which has the user's login.

It keeps to the rate limits.
"""

import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping
from email.parser import BytesHeaderParser
from itertools import takewhile
from typing import IO, Any

import trio
from attrs import Factory, define

from ...domain.errors import Code, Refusal
from ...domain.github.answers import Json
from ...domain.text import one_line

Variables = Mapping[str, str]

_PATIENCE = 60.0
# GitHub's advice for a limit that names no time.
_LEAST_WAIT = 60.0
# Only the end of a longer answer is read, which can only be a log.
_LONGEST_ANSWER = 64 * 1024 * 1024
_NEEDS_LOGIN = 4
_QUIET = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "false", "NO_COLOR": "1"}
_FOR_TERMINALS = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG")


class Unavailable(Refusal):
    """GitHub can't be asked, or did not answer. The text is a clause."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, Code.GIT_FAILED)


class NotSetUp(Unavailable):
    """There is no `gh`, or no login."""


@define(eq=False, slots=False)
class Gh:
    # By host, in seconds since the epoch.
    _limited_until: dict[str, float] = Factory(dict)

    async def knows(self, variables: Variables, host: str) -> bool:
        """True if a host is a GitHub. No other may be asked, as it could be given the user's token."""
        if host in ("github.com", variables.get("GH_HOST")):
            return True
        with tempfile.TemporaryFile() as output:
            status, _ = await _run(variables, ["config", "get", "--host", host, "user"], b"", output)
            return not status and output.tell() > 1

    async def graphql(
        self, variables: Variables, host: str, query: str, values: Mapping[str, object]
    ) -> Json:
        """Returns the data. What is not found is null in it."""
        answer = await self.rest(variables, host, "POST", "graphql", {"query": query, "variables": values})
        errors = [each for each in answer.get("errors") or () if each.get("type") != "NOT_FOUND"]
        if any(each.get("type") in ("RATE_LIMITED", "RATE_LIMIT") for each in errors):
            raise self._limited(host, time.time() + _LEAST_WAIT)
        data: Json = answer.get("data") or {}
        if not any(data.values()) or data.get("repository", True) is None:
            raise Refusal(f"GitHub says: {_complaint(answer)}", Code.NOT_FOUND)
        return data

    async def rest(self, variables: Variables, host: str, method: str, path: str, body: object) -> Any:
        content = await self.request(variables, host, method, path, json.dumps(body).encode())
        try:
            return json.loads(content)
        except ValueError:
            raise Unavailable(f"{host} did not answer as GitHub does") from None

    async def request(
        self, variables: Variables, host: str, method: str, path: str, body: bytes = b""
    ) -> bytes:
        if time.time() < self._limited_until.get(host, 0):
            raise self._limited(host, 0)
        arguments = [
            "api",
            "--include",
            f"--hostname={host}",
            f"--method={method}",
            *["--input=-"] * bool(body),
        ]
        with tempfile.TemporaryFile() as output:
            status, errors = await _run(variables, [*arguments, "--", path], body, output)
            if "--allow-escape-sequences" in errors:
                # A recent gh keeps a log's colours back without this, and an older one does not know it.
                output.truncate(output.seek(0))
                status, errors = await _run(
                    variables, [*arguments, "--allow-escape-sequences", "--", path], body, output
                )
            code, headers, content = await trio.to_thread.run_sync(_response_in, output)
        if status == _NEEDS_LOGIN or code == 401:
            raise NotSetUp(f"gh is not logged in to {host}; `gh auth login` does that")
        self._heed_limits(host, code, headers, content)
        if code is None or code >= 500 or (status and code < 300 and path != "graphql"):
            raise Unavailable(f"{host} can't be reached: {one_line(errors, 300).removeprefix('gh: ')}")
        if code >= 300:
            raise Refusal(f"GitHub says: {_complaint_in(content)}", Code.NOT_ALLOWED, status=code)
        return content

    def _heed_limits(self, host: str, code: int | None, headers: Mapping[str, str], content: bytes) -> None:
        now, until = time.time(), 0.0
        if headers.get("retry-after", "").isdigit():
            until = now + int(headers["retry-after"])
        elif headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdigit():
            until = int(headers["x-ratelimit-reset"])
        self._limited_until[host] = max(until, self._limited_until.get(host, 0))
        if code == 429 or (code == 403 and (until or b"rate limit" in content.lower())):
            raise self._limited(host, until or now + _LEAST_WAIT)

    def _limited(self, host: str, until: float) -> Unavailable:
        until = self._limited_until[host] = max(until, self._limited_until.get(host, 0))
        return Unavailable(
            f"GitHub's rate limit is reached, until {time.strftime('%H:%M', time.localtime(until))}"
        )


async def _run(
    variables: Variables, arguments: list[str], given: bytes, output: IO[bytes]
) -> tuple[int, str]:
    """Returns gh's exit status and error output."""
    if (program := shutil.which("gh", path=variables.get("PATH"))) is None:
        raise NotSetUp("gh is not installed; see https://cli.github.com")
    environment = {name: value for name, value in variables.items() if name not in _FOR_TERMINALS} | _QUIET
    with (
        tempfile.TemporaryFile() as source,
        tempfile.TemporaryFile() as errors,
        trio.move_on_after(_PATIENCE),
    ):
        source.write(given)
        source.seek(0)
        try:
            done = await trio.run_process(
                [program, *arguments],
                stdin=source if given else subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                env=environment,
                cwd="/",
                check=False,
                start_new_session=True,
            )
        except OSError as error:
            raise NotSetUp(f"gh can't be run: {error}") from None
        errors.seek(0)
        return done.returncode, errors.read().decode(errors="replace")
    raise Unavailable(f"gh has had no answer in {_PATIENCE:g} s")


def _response_in(output: IO[bytes]) -> tuple[int | None, dict[str, str], bytes]:
    """Returns the status, the headers by their names in lower case, and the content."""
    size = output.tell()
    output.seek(0)
    first = output.readline(200).split()
    if len(first) < 2 or not (first[0].startswith(b"HTTP/") and first[1].isdigit()):
        return None, {}, b""
    lines = b"".join(takewhile(lambda line: line not in (b"\r\n", b"\n"), output))
    headers = {
        name.lower(): str(value).strip() for name, value in BytesHeaderParser().parsebytes(lines).items()
    }
    output.seek(max(output.tell(), size - _LONGEST_ANSWER))
    return int(first[1]), headers, output.read()


def _complaint_in(content: bytes) -> str:
    try:
        return _complaint(json.loads(content))
    except (ValueError, AttributeError):
        return one_line(content.decode(errors="replace"), 300)


def _complaint(answer: Json) -> str:
    errors = (each if isinstance(each, dict) else {"message": each} for each in answer.get("errors") or ())
    details = [each.get("message") or f"{each.get('field')} is {each.get('code')}" for each in errors]
    return one_line("; ".join(details) or answer.get("message") or "nothing", 400).rstrip(".")
