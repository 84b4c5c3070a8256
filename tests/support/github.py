"""A stand-in for GitHub, which the real `gh` reaches through a socket in the test's folder, and so never the network.

It answers GraphQL by GitHub's published schema, and holds each REST request and answer to its published OpenAPI
description. What does not fit is a fault, which fails the test. Its repositories are those of team.py.
"""

import json
import re
import socketserver
import threading
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from .team import SHOP

_TOOLS = Path(__file__).parents[2] / ".tools"
_GH, _DESCRIPTIONS = _TOOLS / "gh/bin/gh", _TOOLS / "github"
USER = "user"
_PULLS = "/repos/{owner}/{repo}/pulls"
_PULL = "/repos/{owner}/{repo}/pulls/{pull_number}"
_LOGS = "/repos/{owner}/{repo}/actions/jobs/{job_id}/logs"


@cache
def _schema():
    import graphql

    text = (_DESCRIPTIONS / "schema.graphql").read_text()
    return graphql.build_schema(text, assume_valid=True, assume_valid_sdl=True, no_location=True)


@cache
def _description():
    return json.loads((_DESCRIPTIONS / "api.github.com.json").read_bytes())


def _validate(value, holder):
    """`holder` describes a request's body or a response."""
    from openapi_schema_validator import OAS30Validator

    if "$ref" in holder:
        holder = _description()["components"]["responses"][holder["$ref"].rpartition("/")[2]]
    schema = holder["content"]["application/json"]["schema"]
    OAS30Validator({**schema, "components": _description()["components"]}).validate(value)
    assert value.keys() <= schema.get("properties", value).keys(), value


def _least(schema):
    """Returns the smallest value that fits a schema. The description's own examples don't all fit it."""
    if "$ref" in schema:
        return _least(_description()["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
    if schema.get("nullable") or "enum" in schema:
        return schema.get("enum", [None])[0]
    if schema["type"] == "object":
        return {name: _least(schema["properties"][name]) for name in schema.get("required", ())}
    return {"string": "", "integer": 0, "boolean": False, "array": []}[schema["type"]]


def _paged(nodes, **further):
    def page(_info, first=None, last=None, after=None, **_order):
        assert (first or last or 0) <= 100
        start = max(len(nodes) - last, 0) if last else int(after or 0)
        end = start + (first or last or 0)
        more = {"hasNextPage": end < len(nodes), "endCursor": str(end)}
        return {"nodes": nodes[start:end], "pageInfo": more, "totalCount": len(nodes), **further}

    return page


def _person(login):
    return {"__typename": "User", "login": login}


class PullRequest:
    def __init__(self, github, branch, base="main", repository=SHOP, title="A change", body="", draft=False):
        self._github, self._team, self.number = github, github.team, len(github.pulls) + 1
        self.branch, self.base, self.repository = branch, base, repository
        self.title, self.body, self.draft = title, body, draft
        self.state, self.allows_edits, self.threads, self.reviews = "OPEN", True, [], []
        # The jobs of each commit.
        self._jobs, self._head = {}, None
        github.pulls.append(self)

    @property
    def head(self):
        tip = self._team.tip(self.branch, self.repository) if self.state == "OPEN" else None
        if tip and tip != self._head:
            self._head, fork = tip, self._team.folder_of(self.repository)
            self._team.git("fetch", fork, f"+{self.branch}:refs/pull/{self.number}/head", cwd=self._team.bare)
        return self._head

    def ci(self, conclusion, log="", name="test"):
        """Starts or ends a job on the newest commit. None is for one that is running."""
        self._github.logs.append(log)
        number = len(self._github.logs)
        job = {"__typename": "CheckRun", "id": f"CR_{number}", "databaseId": number, "name": name}
        suite = {"app": {"slug": "github-actions"}}
        self._jobs.setdefault(self.head, {})[name] = job | {"conclusion": conclusion, "checkSuite": suite}

    def comment(self, path, line, text, side="RIGHT"):
        """Returns the new thread. It is outdated once its file changes."""
        comment = {
            "id": f"C_{self.number}_{len(self.threads)}",
            "body": text,
            "state": "SUBMITTED",
            "author": _person("colleague"),
        }
        place = {"path": path, "line": line, "diffSide": side, "commit": self.head}
        self.threads.append(place | {"isResolved": False, "comments": _paged([comment])})
        return self.threads[-1]

    def review(self, state, body=""):
        about = {
            "id": f"R_{self.number}_{len(self.reviews)}",
            "author": _person("colleague"),
            "commit": {"oid": self.head},
        }
        self.reviews.append(about | {"state": state, "body": body})

    def merge(self, how="squash"):
        assert self.head
        self.state = "MERGED"
        self._team.merge(self.branch, how, self.repository)

    def _thread(self, thread, head):
        changed = ("diff", "--name-only", thread["commit"], head, "--", thread["path"])
        is_outdated = thread["commit"] != head and bool(self._team.git(*changed, cwd=self._team.bare))
        return thread | {"isOutdated": is_outdated} | ({"line": None} if is_outdated else {})

    def node(self):
        head = self.head
        jobs = list(self._jobs.get(head, {}).values())
        ends = [job["conclusion"] for job in jobs]
        counts = [{"state": each or "IN_PROGRESS", "count": ends.count(each)} for each in dict.fromkeys(ends)]
        rollup = {
            "state": "FAILURE" if "FAILURE" in ends else "PENDING" if None in ends else "SUCCESS",
            "contexts": _paged(jobs, checkRunCountsByState=counts),
        }
        return {
            "id": f"PR_{self.number}",
            "number": self.number,
            "url": f"https://github.com/{SHOP}/pull/{self.number}",
            "title": self.title,
            "body": self.body,
            "state": self.state,
            "isDraft": self.draft,
            "updatedAt": "2020-01-01T00:00:00Z",
            "totalCommentsCount": len(self.threads),
            "headRefName": self.branch,
            "headRefOid": head,
            "baseRefName": self.base,
            "headRepository": {
                "nameWithOwner": self.repository,
                "viewerPermission": "WRITE" if self.repository == SHOP else "READ",
            },
            "isCrossRepository": self.repository != SHOP,
            "maintainerCanModify": self.allows_edits and self.repository != SHOP,
            "statusCheckRollup": rollup if jobs else None,
            "reviews": _paged(self.reviews),
            "latestOpinionatedReviews": _paged(
                [each for each in self.reviews if each["state"] != "COMMENTED"][-1:]
            ),
            "reviewThreads": lambda info, **page: _paged([self._thread(each, head) for each in self.threads])(
                info, **page
            ),
        }

    def resource(self):
        example = _least({"$ref": "#/components/schemas/pull-request"})
        ours = {"number": self.number, "title": self.title, "body": self.body, "draft": self.draft}
        return example | ours | {"state": "open" if self.state == "OPEN" else "closed"}


class GitHub:
    def __init__(self, team):
        self.team, self.pulls, self.logs, self.faults = team, [], [], []
        self.issues = []
        # The method and path of each request.
        self.requests = []
        # The status, headers and body that every request gets instead of its answer.
        self.trouble = None
        # Is called when a pull request has been made, before the answer.
        self.on_opened = lambda: None

    def open(self, branch, **fields):
        return PullRequest(self, branch, **fields)

    def answer(self, method, path, body):
        self.requests.append((method, path))
        if self.trouble:
            return self.trouble
        if path == "/graphql":
            return 200, {}, self._graphql(**body)
        if found := re.fullmatch(r"/stored-log/(\d+)", path):
            return 200, {"Content-Type": "text/plain"}, self.logs[int(found[1]) - 1]
        for template, answer in ((_PULLS, self._create), (_PULL, self._update), (_LOGS, self._log)):
            pattern = re.sub(r"{\w+}", r"(\\d+)", template.replace("{owner}/{repo}", SHOP))
            if found := re.fullmatch(pattern, path):
                operation = _description()["paths"][template][method.lower()]
                if body is not None:
                    _validate(body, operation["requestBody"])
                status, headers, content = answer(*map(int, found.groups()), **body or {})
                described = operation["responses"][str(status)]
                if content:
                    _validate(content, described)
                return status, headers, content
        raise AssertionError(f"{method} {path} was not expected")

    def _create(self, head, **fields):
        owner, _, branch = head.rpartition(":")
        repository = f"{owner}/shop" if owner else SHOP
        if any(
            (each.repository, each.branch, each.state) == (repository, branch, "OPEN") for each in self.pulls
        ):
            return 422, {}, _invalid(f"A pull request already exists for {head}.")
        if not self.team.tip(branch, repository):
            return 422, {}, _invalid("The head does not exist.")
        pull = self.open(branch, repository=repository, **fields)
        self.on_opened()
        return 201, {}, pull.resource()

    def _update(self, number, state=None, **fields):
        pull = self.pulls[number - 1]
        vars(pull).update(fields, state=state.upper() if state else pull.state)
        return 200, {}, pull.resource()

    def _log(self, job):
        return 302, {"Location": f"https://logs.github.invalid/stored-log/{job}"}, ""

    def _graphql(self, query, variables=None):
        import graphql

        def by_number(_info, number):
            if number > len(self.pulls):
                raise LookupError(f"Could not resolve to a PullRequest with the number of {number}.")
            return self.pulls[number - 1].node()

        def by_branch(info, headRefName, **page):
            return _paged([each.node() for each in reversed(self.pulls) if each.branch == headRefName])(
                info, **page
            )

        def repository(_info, owner, name, **_defaults):
            assert f"{owner}/{name}" == SHOP
            issues = _paged([{"id": f"I_{number}", "number": number} for number in self.issues])
            return {
                "pullRequest": by_number,
                "pullRequests": by_branch,
                "hasIssuesEnabled": True,
                "issues": issues,
            }

        def setting_draft(draft):
            def mutate(_info, input):
                self.pulls[int(input["pullRequestId"].removeprefix("PR_")) - 1].draft = draft
                return {}

            return mutate

        root = {
            "repository": repository,
            "viewer": _person(USER),
            "convertPullRequestToDraft": setting_draft(True),
            "markPullRequestReadyForReview": setting_draft(False),
        }
        result = graphql.graphql_sync(_schema(), query, root, variable_values=variables)
        errors = result.errors or []
        assert all(type(each.original_error) is LookupError for each in errors), errors
        return {"data": result.data} | (
            {"errors": [{"type": "NOT_FOUND", **each.formatted} for each in errors]} if errors else {}
        )


def _invalid(message):
    errors = [{"resource": "PullRequest", "code": "custom", "message": message}]
    return {
        "message": "Validation Failed",
        "errors": errors,
        "documentation_url": "https://docs.github.com/rest",
    }


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        github, sent = self.server.github, self._body()
        try:
            status, headers, content = github.answer(
                self.command, self.path, json.loads(sent) if sent else None
            )
        except Exception as fault:
            github.faults.append(fault)
            status, headers, content = 500, {}, ""
        content = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        for name, value in (
            {"Content-Type": "application/json", "Content-Length": len(content)} | headers
        ).items():
            self.send_header(name, str(value))
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PATCH = answer

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, *_):
        pass


@contextmanager
def open_github(team, home, variables):
    """Yields the stand-in, having put `gh` with a login into the user's `variables`."""
    if not (_GH.exists() and len(list(_DESCRIPTIONS.glob("*.stamp"))) == 2):
        pytest.skip("gh or GitHub's API description could not be installed")
    config, socket = home / ".config/gh", home / "github.sock"
    (config / "bin").mkdir(parents=True)
    (config / "bin/gh").symlink_to(_GH)
    (config / "config.yml").write_text(f'version: "1"\nhttp_unix_socket: {socket}\n')
    (config / "hosts.yml").write_text(f"github.com:\n  user: {USER}\n  oauth_token: made-up\n")
    variables |= {
        "PATH": f"{config}/bin:{variables['PATH']}",
        "GH_CONFIG_DIR": str(config),
    }
    with socketserver.ThreadingUnixStreamServer(str(socket), _Handler) as server:
        # A test that fails may leave an answer held up.
        server.daemon_threads = True
        server.github = github = GitHub(team)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield github
        finally:
            server.shutdown()
    assert not github.faults, github.faults
