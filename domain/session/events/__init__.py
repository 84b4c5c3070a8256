"""What can happen to a session, other than a person's command.

There is a module for each source of events, and callers write `events.X` whichever it is. A new
event joins the union at the end of its module, and gets a handler in lifecycle.py.
"""

# ruff: noqa: F403, F405
from .from_extensions import *
from .from_other_sessions import *
from .from_pi import *
from .from_processes import *
from .from_repository import *
from .from_review import *
from .from_session_file import *
from .from_supervisor import *

Event = (
    PiEvent | ExtensionEvent | SessionFileEvent | ProcessEvent | RepositoryEvent | OtherSessionEvent
    | SupervisorEvent | ReviewEvent
)  # fmt: skip
