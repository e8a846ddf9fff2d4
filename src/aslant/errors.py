"""What Aslant raises and warns. Each message is one line that names the file and the cause."""

import warnings


class AslantError(Exception):
    """A problem with the user's input, as opposed to a fault in Aslant."""


class ImageError(AslantError):
    """An image cannot be read or used."""


class LabelError(AslantError):
    """Labels, predictions or polygons cannot be read."""


class ModelError(AslantError):
    """A model cannot be found, loaded or run."""


class OutputError(AslantError):
    """A result cannot be written."""


class TrainingError(AslantError):
    """A run cannot go on."""


class ClusterError(AslantError):
    """A cluster cannot be reached or used."""


class OptionError(AslantError, ValueError):
    """An option has a value that makes no sense."""


class AslantWarning(UserWarning):
    """Something the user should know about a job that carries on."""


def warn(message: str) -> None:
    warnings.warn(message, AslantWarning, stacklevel=2)


def cause_of(error: BaseException) -> str:
    """The innermost cause of a library's error, on one line."""
    while error.__cause__ is not None:
        error = error.__cause__
    return " ".join((getattr(error, "strerror", None) or str(error)).split())
