"""What a card's holder and its reviewer are told to do. The holder's instructions are skills."""

from ...domain.session.record import Session
from ...domain.team.record import Card
from ...pi.preambles import with_instructions
from ...pi.skills import skill_text

# The most characters of a diff that go into a reviewer's prompt. It can read the files for the rest.
_LONGEST_DIFF = 200_000
# The `verify` skill runs the checks and sends for a reviewer. For a card the board does both itself.
_REVIEW = """\
Compare the change with its plan. Is every step there, is each one tested, is anything there that the plan
did not ask for, and is any of it wrong? Judge by the code, not by what its author says of it.

List what must be fixed, each with its place. Then end with exactly one of these lines:

VERDICT: PASS
VERDICT: NEEDS_FIX"""


def for_new_holder(card: Card) -> str:
    return with_instructions(
        f"You hold card {card.number}: {card.title}",
        f"First, clarify.\n{skill_text('grill-me')}\n\n"
        f"Then plan.\n{skill_text('plan').replace('.pi/plans/<slug>.md', card.plan_file)}\n\n"
        "Record the plan with board_team (plan) and end your turn. "
        "A message will tell you when it is approved.",
    )


def for_approved_plan() -> str:
    return f"{skill_text('execute')}\n\nWhen it is done, submit it with board_team."


def for_reviewer(card: Card, holder: Session, diff: str) -> str:
    if len(diff) > _LONGEST_DIFF:
        diff = f"{diff[:_LONGEST_DIFF]}\n… cut off; read the files for the rest."
    passed = holder.work.check and holder.work.check.status == "passed"
    checks = f"The checks (`{holder.check_command}`) passed." if passed else "No checks ran."
    return with_instructions(
        f"Review the work on card {card.number}: {card.title}\n{checks}",
        f"<plan>\n{card.plan}\n</plan>\n\n<diff>\n{diff}\n</diff>\n\n{_REVIEW}",
    )
