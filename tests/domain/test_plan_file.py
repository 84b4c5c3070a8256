"""A plan file is read as it was meant, written back as it was read, or refused with the place of its fault."""

import pytest
from agent_board.domain.errors import Refusal
from agent_board.domain.plan_file import Outline, TaskOptions, fields_in, file_text, outline_from
from hypothesis import given, strategies

TASK = '[tasks.core]\nprompt = "Write it"\n'


def read(text):
    return outline_from(fields_in(text))


def test_a_task_takes_its_options_from_the_top_unless_it_has_its_own():
    plan = read(
        f'model = "a"\ntimeout = 5\n[tasks.docs]\nprompt = "x"\nafter = ["core"]\nmodel = "b"\n{TASK}'
    )
    assert plan.order == ("core", "docs")
    assert [plan.options_of(name) for name in plan.order] == [
        TaskOptions("a", timeout=5),
        TaskOptions("b", timeout=5),
    ]
    assert read(TASK.replace("\n", "\r\n")) == read(TASK)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no tasks"),
        (f"{TASK}after = [", "end of document"),
        (f"{TASK}{TASK}", "line 3"),
        (f'{TASK}after = ["core"]', "cycle: core → core"),
        (f'{TASK}after = ["b"]\n[tasks.b]\nprompt = "x"\nafter = ["core"]', "cycle: core → b → core"),
        (f'{TASK}after = ["cor"]', "“core” is after “cor”"),
        (f'{TASK}after = "core"', "“core”: after can't be"),
        (f'{TASK}modle = "x"', "“core”: unknown field “modle”. Did you mean model?"),
        (f"{TASK}budget = 5", "“core”: unknown field “budget”"),
        (f'{TASK}thinking = "hard"', "“core”: thinking can't be"),
        ('[tasks.core]\nprompt = " "', "“core” has an empty prompt"),
        ("[tasks.core]", "“core” has an empty prompt"),
        ('[tasks]\ncore = "Write it"', "“core” must be a table"),
        ('[[tasks]]\nprompt = "x"', "as in [tasks.core]"),
        ('[tasks.""]\nprompt = "x"', "plain name"),
        (f"budget = true\n{TASK}", "budget can't be"),
        (f"budget = nan\n{TASK}", "budget can't be"),
        (f'protect = ["../x"]\n{TASK}', "protect can't be"),
        ("".join(f"[tasks.t{number}]\n" for number in range(1001)), "at most 1,000 tasks"),
        ("#" * (4 * 1024 * 1024 + 1), "over 4 MiB"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_fault_is_refused_with_its_task_or_line(text, words):
    with pytest.raises(Refusal) as refused:
        read(text)
    assert words in str(refused.value)


@given(strategies.text(strategies.characters(codec="utf-8", exclude_characters="\0\r")).filter(str.strip))
def test_any_text_is_written_back_as_it_was(text):
    tasks = {"a.b c": {"prompt": text}, "then": {"prompt": "x", "after": ["a.b c"], "timeout": 1.5}}
    plan = outline_from({"goal": text, "review": False, "protect": ["x"], "tasks": tasks})
    assert read(file_text(plan)) == plan


@pytest.mark.parametrize(
    ("pattern", "folder", "protected"),
    [
        ("tests/", ".", ["tests/a.py"]),
        ("*.lock", ".", ["uv.lock"]),
        ("app/[id]", ".", ["app/[id]/page"]),
        ("tests", "pkg", ["pkg/tests/a.py"]),
    ],
)
def test_protect_takes_files_folders_and_patterns(pattern, folder, protected):
    paths = ["tests/a.py", "tests2/a.py", "uv.lock", "app/[id]/page", "pkg/tests/a.py"]
    assert [path for path in paths if Outline(protect=(pattern,)).protects(path, folder)] == protected
