import pytest
from agent_board.domain.codec import strict_converter


@pytest.mark.parametrize(("value", "wanted"), [("3", int), (3, str), (1, bool)])
def test_a_scalar_of_another_type_is_converted_unless_exactness_is_asked_for(value, wanted):
    assert strict_converter().structure(value, wanted) == wanted(value)
    with pytest.raises(TypeError):
        strict_converter(exact_scalars=True).structure(value, wanted)
