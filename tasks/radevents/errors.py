"""The errors that users see. A message gives a cause and a fix, and never report text or an identifier."""


class RadeventsError(Exception):
    """A run or a check failed."""

    exit_code = 1


class UsageError(RadeventsError):
    """The call or the settings are wrong."""

    exit_code = 2
