"""The list of `run --each`, as people really save it."""

import pytest
from agent_board.cli.arguments import text_at
from agent_board.domain.errors import Refusal
from agent_board.domain.items import items_in


def read_items(file):
    return items_in(text_at(file, "list"))


@pytest.mark.parametrize(
    "text",
    [
        "a b\né\n",
        "a b\né",
        "\ufeffa b\r\né\r\n",
        "a b\ré\r",
        "\n  a b\t\n \n\xa0é\u3000\n\n",
        "\ufeffa b\n\ufeffé\n",
    ],
)
def test_it_reads_like_a_clean_one(tmp_path, text):
    (file := tmp_path / "list").write_bytes(text.encode())
    assert read_items(str(file)) == ["a b", "é"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b" \n", "no items"),
        (b"a\n" * 1001, "1,001"),
        ("é".encode("utf-16"), "not UTF-8"),
        (None, "can't be read"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_anything_else_is_refused_with_the_cause(tmp_path, data, words):
    if data is not None:
        (tmp_path / "list").write_bytes(data)
    with pytest.raises(Refusal, match=words):
        read_items(str(tmp_path / "list"))


def test_a_list_without_an_end_is_refused():
    with pytest.raises(Refusal, match="over 4 MiB"):
        read_items("/dev/zero")
