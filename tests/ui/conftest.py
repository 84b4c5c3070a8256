import pytest
from support.bench import Bench


@pytest.fixture
async def bench(nursery, mock_clock):
    return Bench(nursery)
