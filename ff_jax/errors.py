"""Errors that users can act on. The commands print them without a traceback."""


class Error(Exception):
    """The base of this package's errors."""


class InputError(Error, ValueError):
    """A config, data set or folder cannot be used. The message names the cause and a remedy."""


class Diverged(Error, ArithmeticError):
    """A loss, weight or optimiser state stopped being finite."""


class Interrupted(Error):
    """Training stopped on request, after saving."""
