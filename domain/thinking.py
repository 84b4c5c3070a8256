"""The levels at which Pi can have a model think."""

THINKING_LEVELS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
