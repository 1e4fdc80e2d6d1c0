"""What an administrator can do from Python."""

from collections.abc import Iterator
from typing import Any

from yolotune.client.connection import Connection, path_of
from yolotune.domain.views import NewToken, Page, UserView


class Admin:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def users(self) -> Iterator[UserView]:
        """With their GPU-hours and storage."""
        return self._connection.pages(path_of("users"), Page[UserView])

    def set_user(self, name: str, **rights: Any) -> UserView:
        """Adds the user if need be. The keywords are those of `Rights`, and None lifts a limit."""
        return UserView.model_validate_json(self._connection.call("PATCH", path_of("users", name), json=rights).content)

    def issue_token(self, name: str) -> NewToken:
        return NewToken.model_validate_json(self._connection.call("POST", path_of("users", name, "tokens")).content)

    def revoke_token(self, name: str, token_id: str) -> None:
        self._connection.call("DELETE", path_of("users", name, "tokens", token_id))
