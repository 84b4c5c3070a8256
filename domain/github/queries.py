"""The GraphQL that is sent to GitHub.

Names and numbers go in variables, so no text becomes part of a query.
"""

from collections.abc import Sequence

# GitHub takes at most 100 of anything in a page.
_STANDING = """
fragment standing on PullRequest {
  id number url state isDraft updatedAt totalCommentsCount reviewDecision
  headRefName headRefOid baseRefName headRepository { nameWithOwner }
  reviews { totalCount } latestOpinionatedReviews(first: 100) { nodes { state } }
  statusCheckRollup { state contexts { checkRunCountsByState { state count } } }
}"""
_PAGE = "pageInfo { hasNextPage endCursor }"


def standings(subjects: Sequence[int | str]) -> str:
    """Asks for pull requests by number or by the name of their branch.

    Both the nth variable and answer are `sn`.
    """
    variables, fields = [], []
    for index, subject in enumerate(subjects):
        name = f"s{index}"
        if isinstance(subject, int):
            variables.append(f"${name}: Int!")
            fields.append(f"{name}: pullRequest(number: ${name}) {{ ...standing }}")
        else:
            newest = "first: 30, orderBy: {field: CREATED_AT, direction: DESC}"
            variables.append(f"${name}: String!")
            fields.append(
                f"{name}: pullRequests(headRefName: ${name}, {newest}) {{ nodes {{ ...standing }} }}"
            )
    return (
        f"query($owner: String!, $name: String!, {', '.join(variables)}) "
        f"{{ repository(owner: $owner, name: $name) {{ {' '.join(fields)} }} }}{_STANDING}"
    )


def _about_one(fields: str, variables: str = "", beside: str = "") -> str:
    return (
        f"query($owner: String!, $name: String!, $number: Int!{variables}) {{ {beside} "
        f"repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{ {fields} }} }} }}"
    )


IN_FULL = (
    _about_one(
        "...standing title body maintainerCanModify isCrossRepository headRepository { viewerPermission }",
        beside="viewer { login }",
    )
    + _STANDING
)
# Each of these three has one list, which is called `page`.
THREADS = _about_one(
    f"""headRefOid page: reviewThreads(first: 100, after: $after) {{ {_PAGE} nodes {{
      isResolved isOutdated path line startLine diffSide
      comments(last: 100) {{ nodes {{ id body state author {{ login }} }} }}
    }} }}""",
    ", $after: String",
)
REVIEWS = _about_one(
    f"""headRefOid page: reviews(first: 100, after: $after) {{ {_PAGE} nodes {{
      id body state author {{ login }} commit {{ oid }}
    }} }}""",
    ", $after: String",
)
CHECKS = _about_one(
    f"""headRefOid statusCheckRollup {{ page: contexts(first: 100, after: $after) {{ {_PAGE} nodes {{
      ... on CheckRun {{
        id databaseId name conclusion title summary detailsUrl checkSuite {{ app {{ slug }} }}
      }}
      ... on StatusContext {{ id context state description targetUrl }}
    }} }} }}""",
    ", $after: String",
)
TO_DRAFT = (
    "mutation($id: ID!) { convertPullRequestToDraft(input: {pullRequestId: $id}) { clientMutationId } }"
)
TO_READY = (
    "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"
)
