"""The errors that psutil raises for a process which is gone, or which the system won't tell about."""

import psutil

# On macOS, psutil passes on an OSError for an errno that it does not expect. And where reading a process's
# arguments or environment fails with no errno, version 7.2 sets an error but returns a result, which Python
# raises as SystemError.
UNREADABLE = (psutil.Error, OSError, SystemError)
