import pytest
from agent_board.domain import limits
from agent_board.domain.errors import Code, Refusal


@pytest.mark.parametrize(("length", "code"), [(0, Code.INVALID), (5 * 2**20, Code.TOO_LARGE)])
def test_an_empty_prompt_and_a_huge_one_are_refused_with_different_codes(length, code):
    with pytest.raises(Refusal) as refused:
        limits.checked_text("x" * length, "prompt")
    assert refused.value.code is code
