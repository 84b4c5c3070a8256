import pytest
from agent_board.domain.codec import strict_converter


@pytest.mark.parametrize(("value", "wanted"), [("3", int), (None, str), ("false", bool)])
def test_a_scalar_of_another_type_is_converted_unless_exactness_is_asked_for(value, wanted):
    assert strict_converter().structure(value, wanted) == wanted(value)
    with pytest.raises(TypeError):
        strict_converter(exact_scalars=True).structure(value, wanted)


@pytest.mark.parametrize(("value", "wanted", "read"), [(1, bool, True), (None, bool, False), (7, str, "7")])
def test_a_request_may_spell_a_value_in_a_way_that_cannot_be_misread(value, wanted, read):
    assert strict_converter(exact_scalars=True).structure(value, wanted) == read
