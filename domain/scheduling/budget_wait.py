"""The summary of a session that is queued because `daily_budget` is spent.

A row has no field for that, so clients know it by this summary. Its wording and its test are kept together.
"""

import re

_SUMMARY = re.compile(r"Waiting until .+: the daily_budget of \$\S+ is spent")


def summary_for(budget: float, until: str) -> str:
    return f"Waiting until {until}: the daily_budget of ${budget:g} is spent"


def is_summary(text: str) -> bool:
    return _SUMMARY.fullmatch(text) is not None
