"""The supervisor as a client starts it. It lets go of stderr once it listens, or says there why it can't."""

import logging
import os
import sys
from pathlib import Path

from ..domain.errors import Refusal
from ..protocol.address import Address, AlreadyRunning


def _let_go() -> None:
    with Path(os.devnull).open("wb") as nothing:
        os.dup2(nothing.fileno(), sys.stderr.fileno())
    os.chdir("/")


def main() -> None:
    # An orphan is nobody's descendant, so stopping the session that started it won't end it.
    if os.fork():
        os._exit(0)
    from .process import supervise

    try:
        supervise(Address(Path(sys.argv[1])), on_demand=True, listening=_let_go)
    except AlreadyRunning:
        pass
    except Refusal as refusal:
        sys.exit(str(refusal))
    except Exception:
        logging.exception("The supervisor crashed")
        raise


if __name__ == "__main__":
    main()
