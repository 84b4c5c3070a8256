"""The one error that reaches users."""


class Refusal(Exception):
    """A request that can't be met. Its text is one line: the cause, then the remedy."""


def first_leaf(error: BaseException) -> BaseException:
    """Nurseries wrap what is raised in them."""
    return first_leaf(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
