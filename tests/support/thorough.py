"""What only a thorough run tries: `scripts/test thorough`, `scripts/toolchains`, or any with TEST_THOROUGH=1.

It is for further variations of a test that every run has, never for the only test of a behaviour.
"""

import os

import pytest

from support.rig import NEWEST_PI, OLDEST_PI

IS_THOROUGH = os.environ.get("TEST_THOROUGH") == "1"
# A mishap at one write takes a whole session to try, so some tests try only every fourth.
STRIDE = 1 if IS_THOROUGH else 4


def if_thorough(*values, **options):
    """Like `pytest.param`, for a case that other runs leave out."""
    return pytest.param(*values, marks=pytest.mark.thorough, **options)


on_oldest_pi_if_thorough = pytest.mark.parametrize("pi_version", [NEWEST_PI, if_thorough(OLDEST_PI)])
