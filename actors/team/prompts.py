"""What a card's holder is told to do. Its instructions are skills."""

from ...domain.preambles import with_instructions
from ...domain.team.record import Card
from ...pi.skills import skill_text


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
