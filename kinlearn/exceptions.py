"""The errors and warnings that a program may want to catch."""

__all__ = ["LeakageWarning", "MissingModuleError", "UnusableFacesError"]


class UnusableFacesError(ValueError):
    """Some images cannot be read, or show no face that can be judged.

    Attributes
    ----------
    problems : dict
        Maps each such image's row in ``Pairs.faces`` to the reason.

    Examples
    --------
    >>> from kinlearn.exceptions import UnusableFacesError
    >>> from kinlearn.features import HOG
    >>> try:
    ...     HOG().transform([b"no image"])
    ... except UnusableFacesError as error:
    ...     list(error.problems)
    [0]
    """

    def __init__(self, message: str, problems: dict[int, str] | None = None) -> None:
        super().__init__(message)
        self.problems = problems or {}


class MissingModuleError(ValueError):
    """A model file holds the weights of a torch module that was not passed to ``load``."""


class LeakageWarning(UserWarning):
    """A model is being scored on faces that it was fitted on, so the score is too high."""
