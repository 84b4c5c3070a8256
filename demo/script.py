"""The demo's small project, and what the scripted model does to it."""

from .model import ModelRequest, ScriptedModel, Turn, call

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
    def test_repeats_are_counted(self):
        self.assertEqual(shop.total(["tea", "tea", "mug"]), 17)
""",
    "README.md": "# Shop\n\nSells tea and mugs.\n",
    ".gitignore": "__pycache__/\n",
}

_NEW_TEST = """
    def test_an_empty_basket_is_free(self):
        self.assertEqual(shop.total([]), 0)
"""

_TOUR = """The shop is one module with three functions:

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


def _say(text: str) -> Turn:
    return Turn(text, pace=0.03)


def _edit(old: str, new: str) -> Turn:
    return call("edit", path="shop.py", edits=[{"oldText": old, "newText": new}])


# Each task's prompt, its flags, and the model's turns.
TASKS: list[tuple[str, list[str], list[Turn]]] = [
    (
        "Fix the basket total",
        ["--worktree", "--check", "python3 -m unittest -q"],
        [
            Turn(
                thinking="The test expects repeats to count, so look at how the basket is summed.",
                pace=0.05,
                calls=(("read", {"path": "shop.py"}),),
            ),
            _edit("in set(basket))", "in basket)"),
            call(
                "edit",
                path="test_shop.py",
                edits=[{"oldText": '"mug"]), 17)\n', "newText": f'"mug"]), 17)\n{_NEW_TEST}'}],
            ),
            call("edit", path="README.md", edits=[{"oldText": "mugs.", "newText": "mugs, in any number."}]),
            call("bash", command="python3 -m unittest"),
            _say(
                "Repeated items now count.\n\n`total` summed over a **set**, which dropped them. "
                "Press Esc, then `V` to review this and `M` to merge it."
            ),
        ],
    ),
    (
        "Make the greeting friendlier",
        ["--worktree"],
        [
            _edit('"Hello " + name', 'f"Welcome back, {name}!"'),
            _say(
                "Customers are welcomed back.\n\nAnother session edits `shop.py` too, "
                "each in its own worktree, so both edits survive the merge."
            ),
        ],
    ),
    (
        "Choose a currency",
        ["--read-only"],
        [
            call(
                "board_ask",
                "The prices have no unit.",
                question="Which currency are the prices in?",
                options=["Euros", "Dollars", "Pounds"],
            ),
            _say("Thanks. A real model would carry on from your answer; this one is scripted."),
        ],
    ),
    ("Explain the project", ["--read-only"], [call("read", path="shop.py"), _say(_TOUR)]),
    (
        "Run the slow soak test",
        ["--worktree"],
        [
            call("bash", command='for i in $(seq 180); do echo "round $i ok"; sleep 1; done'),
            _say("All 180 rounds passed."),
        ],
    ),
    (
        "Translate the README",
        ["--read-only"],
        [Turn("Scripted failure: the API key has expired", status=401)],
    ),
]


def direct(model: ScriptedModel) -> None:
    for prompt, _, turns in TASKS:
        model.on(prompt, *turns)
    model.unscripted = _improvise


def _improvise(request: ModelRequest) -> Turn:
    if request.body["messages"][-1]["role"] != "tool" and "bash" in request.tools:
        return call("bash", command="git status --short --branch; ls")
    return _say(
        "This model is scripted, so it can't do what you asked. Pi, its tools and the board are real."
    )
