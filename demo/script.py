"""The demo's small project, and what the scripted model does to it.

Three sessions change the shop, and each passes the check by itself. But one adds a test that has the price
of tea in it, and another raises that price, so whichever of those two lands later is turned back. A plan,
which adds files of its own, waits to be approved.
"""

from attrs import frozen

from .model import ModelRequest, ScriptedModel, Turn, call

# Without -B, Python could take a file that has changed within the second for the one that it has cached.
CHECK = "python3 -B -m unittest"

FILES = {
    "shop.py": '''"""A tiny shop."""

PRICES = {"tea": 4, "mug": 9}


def total(basket):
    return sum(PRICES[item] for item in set(basket))


def shipping(amount):
    return 0 if amount >= 20 else 5


def greeting(name):
    return "Hello " + name
''',
    "test_shop.py": """import unittest

import shop


class ShopTest(unittest.TestCase):
    def test_one_item(self):
        self.assertEqual(shop.total(["mug"]), 9)
""",
    "README.md": "# Shop\n\nSells tea and mugs.\n",
    ".gitignore": "__pycache__/\n",
}

# The lesson tells from these words how far a session has come.
BEFORE_QUESTION = "The prices have no unit."
AFTER_COMMENTS = "A real model would follow your comment."

# The board's own replies have these words in them.
_COMMENTS_CUE = "I reviewed your changes"
_RESOLVE_CUE = "Your work was not landed"

_NEW_TEST = """
    def test_repeats_count(self):
        self.assertEqual(shop.total(["tea", "tea", "mug"]), 17)
"""

_BASKET_ANSWER = """Repeated items now count towards the total.

`total` summed over a **set**, so a second tea was free:

```python
def total(basket):
    return sum(PRICES[item] for item in basket)
```

- Two teas and a mug cost 17, where they cost 13 before.
- `test_repeats_count` covers this, and both tests pass.
"""

_TOUR = """The shop is one module with three functions.

| Function | Does | Tested |
|---|---|---|
| `total` | adds up a basket | yes |
| `shipping` | free from 20 | no |
| `greeting` | greets a customer | no |

```python
def shipping(amount):
    return 0 if amount >= 20 else 5
```
"""


@frozen(eq=False)
class DemoTask:
    """One of the demo's sessions, and the model's turns in it."""

    prompt: str
    # This is a flag of `run`.
    isolation: str
    turns: tuple[Turn, ...]
    after_comments: tuple[Turn, ...] = ()
    # These follow once its work has been turned back, and it is asked to put that right.
    after_refusal: tuple[Turn, ...] = ()


def _say(text: str) -> Turn:
    return Turn(text, pace=0.02)


def _edit(path: str, old: str, new: str) -> Turn:
    return call("edit", path=path, edits=[{"oldText": old, "newText": new}])


def _documenting(function: str, docstring: str) -> tuple[Turn, ...]:
    """Returns the turns that answer any comment, by giving a function a docstring."""
    return (
        _edit("shop.py", f"def {function}:\n", f'def {function}:\n    """{docstring}"""\n'),
        _say(f"I added a docstring.\n\n{AFTER_COMMENTS} This one is scripted."),
    )


_MENDING_THE_TEST = (
    _edit("test_shop.py", '"mug"]), 17)', '"mug"]), 19)'),
    _say("The test had the old price of tea in it.\n\nTwo teas and a mug cost 19 now."),
)

BASKET = DemoTask(
    "Fix the basket total",
    "--worktree",
    (
        Turn(
            thinking="Repeats are said to be lost, so look at how the basket is summed.",
            pace=0.02,
            calls=(("read", {"path": "shop.py"}),),
        ),
        _edit("shop.py", "in set(basket))", "in basket)"),
        _edit("test_shop.py", '["mug"]), 9)\n', f'["mug"]), 9)\n{_NEW_TEST}'),
        _edit("README.md", "mugs.", "mugs, in any number."),
        call("bash", command=CHECK),
        _say(_BASKET_ANSWER),
    ),
    _documenting("total(basket)", "Adds up every item, repeats included."),
    _MENDING_THE_TEST,
)
GREETING = DemoTask(
    "Greet customers warmly",
    "--worktree",
    (
        _edit("shop.py", '"Hello " + name', 'f"Welcome back, {name}!"'),
        _say(
            "Customers are welcomed back by name.\n\nOther sessions edit `shop.py` too, "
            "each in its own worktree, so no edit is lost."
        ),
    ),
    _documenting("greeting(name)", "Welcomes a customer by name."),
)
TEA = DemoTask(
    "Raise the price of tea",
    "--worktree",
    (_edit("shop.py", '"tea": 4', '"tea": 5'), _say("Tea costs 5 now, up from 4.")),
    _documenting("shipping(amount)", "Four teas are enough for free shipping."),
    _MENDING_THE_TEST,
)
CURRENCY = DemoTask(
    "Choose a currency",
    "--read-only",
    (
        call(
            "board_ask",
            BEFORE_QUESTION,
            question="Which currency are the prices in?",
            options=["Euros", "Dollars", "Pounds"],
        ),
        _say("Thanks. A real model would carry on from your answer; this one is scripted."),
    ),
)
# These have work to land.
WRITERS = (BASKET, GREETING, TEA)
TASKS = (
    CURRENCY,
    *WRITERS,
    DemoTask("Explain the project", "--read-only", (call("read", path="shop.py"), _say(_TOUR))),
    DemoTask(
        "Run the slow soak test",
        "--worktree",
        (
            call("bash", command='for i in $(seq 300); do echo "round $i ok"; sleep 1; done'),
            _say("All 300 rounds passed."),
        ),
    ),
    DemoTask(
        "Translate the README",
        "--read-only",
        (Turn("Scripted failure: the API key has expired", status=401),),
    ),
)


PLAN_GOAL = "Add discount codes"
# Each task's name, with its prompt, the tasks that it follows, and the file that it writes.
_PLAN = {
    "codes": (
        "Write codes.py, with the per cent that each code takes off",
        [],
        ("codes.py", 'PER_CENT = {"TEATIME": 10}\n'),
    ),
    "discount": (
        "Write discount.py, which applies a code to an amount",
        ["codes"],
        (
            "discount.py",
            "from codes import PER_CENT\n\n\ndef less(amount, code):\n"
            "    return amount * (100 - PER_CENT[code]) / 100\n",
        ),
    ),
    "leaflet": ("Tell customers of the codes", ["codes"], ("CODES.md", "TEATIME takes 10% off.\n")),
    "tests": (
        "Test what the leaflet promises",
        ["discount", "leaflet"],
        (
            "test_discount.py",
            "import unittest\n\nfrom discount import less\n\n\nclass DiscountTest(unittest.TestCase):\n"
            '    def test_teatime(self):\n        self.assertEqual(less(20, "TEATIME"), 18)\n',
        ),
    ),
}
_FAULT = "An unknown code raises KeyError. It should take nothing off."
_FINDING = {"path": "discount.py", "line": 5, "text": _FAULT}


def _direct_plan(model: ScriptedModel) -> None:
    tasks = {name: {"prompt": prompt, "after": after} for name, (prompt, after, _) in _PLAN.items()}
    proposal = call("board_plan", tasks=tasks, accept=f"{CHECK} test_discount")
    model.on("You are planning this", proposal, _say("Four small tasks, of which two can run at once."))
    model.on(
        _FAULT,
        _edit("discount.py", "PER_CENT[code]", "PER_CENT.get(code, 0)"),
        _say("An unknown code now takes nothing off."),
    )
    for prompt, _, (path, content) in _PLAN.values():
        assumed = "\n\nAssumptions:\nA code never expires." if path == "codes.py" else ""
        model.on(prompt, call("write", path=path, content=content), _say(f"Wrote `{path}`.{assumed}"))


def _review(request: ModelRequest) -> Turn:
    if request.body["messages"][-1]["role"] == "tool":
        return _say("That is my review. This model is scripted.")
    if "+    return amount * (100 - PER_CENT[code])" in request.user_texts[0]:
        return call("board_verdict", verdict="needs_fix", findings=[_FINDING])
    return call("board_verdict", verdict="pass")


def direct(model: ScriptedModel) -> None:
    for task in TASKS:
        model.on(task.prompt, *task.turns)
    _direct_plan(model)
    model.unscripted = _answer_reply


def _answer_reply(request: ModelRequest) -> Turn:
    """Returns the next turn of a conversation that has gone beyond its task, or that the user began."""
    if "board_verdict" in request.tools:
        return _review(request)
    roles = [message["role"] for message in reversed(request.body["messages"])]
    turns_taken = roles[: roles.index("user")].count("assistant")
    turns = _turns_for_reply(request.user_texts)
    if turns_taken < len(turns):
        return turns[turns_taken]
    if not turns_taken and "bash" in request.tools:
        return call("bash", command="git status --short --branch; ls")
    return _say(
        "This model is scripted, so it can't do what you asked. Pi, its tools and the board are real."
    )


def _turns_for_reply(user_texts: list[str]) -> tuple[Turn, ...]:
    """Returns what is scripted for the latest reply. Each such change can be made only once."""
    *earlier, latest = user_texts
    task = next((task for task in WRITERS if any(task.prompt in text for text in earlier)), None)
    if task is None:
        return ()
    for cue, turns in ((_COMMENTS_CUE, task.after_comments), (_RESOLVE_CUE, task.after_refusal)):
        if cue in latest and not any(cue in text for text in earlier):
            return turns
    return ()
