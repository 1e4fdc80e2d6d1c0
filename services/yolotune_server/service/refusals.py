"""Why a request is refused, where its input is not simply wrong."""

from yolotune.domain.errors import InputError


class UnknownTokenError(InputError):
    pass


class ForbiddenError(InputError):
    pass


class NotFoundError(InputError):
    """Also for what belongs to someone else, so that nobody learns that it exists."""


class ConflictError(InputError):
    """The same request could succeed in another state."""


class TooLargeError(InputError):
    pass


class TooManyRequestsError(InputError):
    def __init__(self, message: str, seconds: int) -> None:
        super().__init__(message)
        self.seconds = seconds
        """Until the request would be accepted."""
