"""Runs the supervisor in the background, for a client that found none. The argument is the board's folder.

The client reads this process's stderr. The supervisor lets go of that once it listens, or else says there
why it can't start.
"""

import gc
import logging
import os
import sys
from pathlib import Path

from ..domain.errors import Refusal
from ..protocol.transport.address import Address, AlreadyRunning


def _detach_from_client() -> None:
    """Lets go of the stderr and the working directory that the client started it with."""
    with Path(os.devnull).open("wb") as nothing:
        os.dup2(nothing.fileno(), sys.stderr.fileno())
    os.chdir("/")


def main() -> None:
    # The parent exits, which makes the supervisor an orphan. It is then nobody's descendant, so stopping
    # the session that started it won't end it.
    if os.fork():
        os._exit(0)
    # What the imports make lasts for good, so looking through it for garbage is wasted, now and later.
    gc.disable()
    from .process import supervise

    gc.freeze()
    gc.enable()
    try:
        supervise(Address(Path(sys.argv[1])), on_demand=True, listening=_detach_from_client)
    except AlreadyRunning:
        pass
    except Refusal as refusal:
        sys.exit(str(refusal))
    except Exception:
        logging.exception("The supervisor crashed")
        raise


if __name__ == "__main__":
    main()
