"""Failures that reach the user as one message, with no traceback."""


class AttobarnError(Exception):
    """Something failed; the message says what, and what to do next."""

    exit_status = 1


class UsageError(AttobarnError):
    """The user's command, configuration or files are wrong."""

    exit_status = 2
