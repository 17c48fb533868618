"""The errors that users see. A message gives a cause and a fix, and never report text or an identifier."""

import os
import traceback
from pathlib import Path

HARMLESS_CAUSES = ("No space left on device", "Permission denied", "Out of Memory", "No files found", "magic bytes")


class RadeventsError(Exception):
    """A run or a check failed."""

    exit_code = 1


class UsageError(RadeventsError):
    """The call or the settings are wrong."""

    exit_code = 2


class UnreadableFile(RadeventsError):
    """A whole file is refused. The message goes on from the file's name, and quotes nothing of its content."""


class UnreadableRow(RadeventsError):
    """One row or message is refused, and the rest of its file is read."""


class GateClosed(RadeventsError):
    """A check on the output failed. Trying again would not help."""


def describe(error: BaseException) -> str:
    """Say what went wrong without another library's message, which may quote a report."""
    if isinstance(error, RadeventsError):
        return str(error)
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno) + (f": {error.filename}" if error.filename else "")
    if os.environ.get("RADEVENTS_DEBUG"):
        return "".join(traceback.format_exception(error))
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "radevents" in Path(frame.filename).parts]
    place = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    cause = next((cause for cause in HARMLESS_CAUSES if cause in str(error)), "its message is withheld")
    return f"{type(error).__name__}{place} ({cause})"
