"""Reads which hosted repository an address names, and makes the link that opens a pull request there."""

import re
from urllib.parse import quote

from ..session.parts.publication import HostedRepository

# A URL, or ssh's short form. The owner may have several parts, as on GitLab.
_ADDRESS = re.compile(
    r"(?:(?:https?|ssh|git)://(?:[^/]*@)?(?P<host>\w[\w.-]*)(?::\d+)?/|(?:[^/@]*@)?(?P<ssh_host>\w[\w.-]*):(?!//))"
    r"/?(?P<owner>[\w.~/-]+)/(?P<name>[\w.-]+?)(?:\.git)?/?"
)


def repository_at(address: str) -> HostedRepository | None:
    found = _ADDRESS.fullmatch(address)
    return found and HostedRepository(
        (found["host"] or found["ssh_host"]).lower(), found["owner"], found["name"]
    )


def is_over_ssh(address: str) -> bool:
    return address.startswith("ssh://") or "://" not in address


def address_of_fork(address: str, original: HostedRepository, fork: str) -> str:
    """Returns the address of `fork`, an owner and a name, in the way that the user reaches the original."""
    before, _, after = address.rpartition(str(original))
    return before + fork + after


def link_to_open(remote_said: str, repository: HostedRepository | None, base: str, head: str) -> str | None:
    """Forges print such a link after a push.

    Otherwise it is made up in GitLab's way, or in that of the rest.
    """
    if said := re.search(r"https?://\S*(?:pull|merge_request|compare)\S*", remote_said):
        return said[0]
    if repository is None:
        return None
    page = f"https://{repository.host}/{repository}"
    if "gitlab" in repository.host:
        branches = f"merge_request[source_branch]={quote(head)}&merge_request[target_branch]={quote(base)}"
        return f"{page}/-/merge_requests/new?{branches}"
    return f"{page}/compare/{quote(base)}...{quote(head, safe='/:')}?expand=1"
