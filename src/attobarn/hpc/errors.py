"""How a call to a batch system or a remote service fails."""

from attobarn.errors import AttobarnError


class ServiceError(AttobarnError):
    """The service refused or could not be reached."""


class LoginNeeded(ServiceError):
    """Only a person can cure this, as the message says. Do not retry."""


class NotFound(ServiceError):
    """The service does not know what was named."""


class QueueFull(ServiceError):
    """A limit on queued jobs refused this one, which will be taken when another has ended."""


class UnderWay(ServiceError):
    """Globus refuses a transfer while the user has one with the same paths that has not ended."""


class Unsure(ServiceError):
    """A submission got no clear answer and may have been accepted. Look before resending."""
