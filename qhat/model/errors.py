"""Errors that the user can mend. The command line prints them and exits with status 2."""


class QhatError(Exception):
    """The base of qhat's own errors. The message names the place, the cause and the remedy."""


class InputError(QhatError, ValueError):
    """An input or a setting cannot be used."""


class OutputError(QhatError):
    """An output cannot be written."""
