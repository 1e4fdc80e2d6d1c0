"""Who is asking."""

from dataclasses import dataclass

from yolotune_server.records.tables import Tables, User
from yolotune_server.service.refusals import ForbiddenError


@dataclass(frozen=True)
class Caller:
    user: User
    tables: Tables
    """As of the moment at which the token was checked, so that a request reads the registry once."""

    @property
    def name(self) -> str:
        return self.user.name

    @property
    def sees_dashboard(self) -> bool:
        return self.user.rights.admin or self.user.rights.dashboard

    def sees(self, owner: str) -> bool:
        return self.user.rights.admin or owner == self.name

    def require_admin(self) -> None:
        if not self.user.rights.admin:
            raise ForbiddenError(f"Only an administrator may do this, and {self.name} is not one.")
