"""Users, their tokens and their quotas."""

import hashlib
import secrets
from datetime import UTC, datetime

from yolotune.domain.views import NewToken, Page, Rights, TokenView, UserView
from yolotune_server.records import usage
from yolotune_server.records.bulletin import Board
from yolotune_server.records.registry import Registry
from yolotune_server.records.tables import Change, Tables, Token, User
from yolotune_server.service.caller import Caller
from yolotune_server.service.paging import Window
from yolotune_server.service.refusals import ConflictError, NotFoundError, UnknownTokenError
from yolotune_server.settings import GB

ADMIN = "admin"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class Users:
    def __init__(self, registry: Registry, board: Board, admin_token: str | None) -> None:
        """`admin_token` is never stored, so changing the setting revokes it."""
        self._registry, self._board = registry, board
        self._admin_digest = digest(admin_token) if admin_token else None

    def set_up_admin(self) -> str | None:
        """Returns a new token if the administrator has none."""
        admin = User(name=ADMIN, rights=Rights(admin=True))
        tables = self._registry.change(lambda tables: None if ADMIN in tables.users else Change(users={ADMIN: admin}))
        if self._admin_digest or any(token.user == ADMIN for token in tables.tokens.values()):
            return None
        return self.issue_token(Caller(admin, tables), ADMIN).token

    def sign_in(self, token: str) -> Caller:
        tables, hashed = self._registry.tables(), digest(token)
        if hashed == self._admin_digest:
            return Caller(tables.users[ADMIN], tables)
        if hashed not in tables.tokens:
            raise UnknownTokenError("The token is unknown or revoked. Ask the administrator for a new one.")
        return Caller(tables.users[tables.tokens[hashed].user], tables)

    def list(self, caller: Caller, window: Window) -> Page[UserView]:
        caller.require_admin()
        return window.cut(sorted(caller.tables.users), str, lambda name: self._view(caller.tables, name))

    def get(self, caller: Caller, name: str) -> UserView:
        if name != caller.name:
            caller.require_admin()
        return self._view(caller.tables, name)

    def grant(self, caller: Caller, name: str, rights: Rights) -> UserView:
        """Adds the user if need be, and changes only the rights that are given."""
        caller.require_admin()

        def decide(tables: Tables) -> Change:
            user = tables.users.get(name, User(name=name))
            merged = user.rights.model_copy(update=rights.model_dump(exclude_unset=True))
            if name == ADMIN and not merged.admin:
                raise ConflictError(f"admin: the user {ADMIN} always is one, so that somebody can manage the others.")
            return Change(users={name: user.model_copy(update={"rights": merged})})

        return self._view(self._registry.change(decide), name)

    def issue_token(self, caller: Caller, name: str) -> NewToken:
        caller.require_admin()
        record = Token(id=secrets.token_hex(4), user=_find(caller.tables, name).name, created=datetime.now(UTC))
        token = f"yt_{record.id}_{secrets.token_hex(24)}"
        self._registry.change(lambda _: Change(tokens={digest(token): record}))
        return NewToken(id=record.id, created=record.created, token=token)

    def revoke_token(self, caller: Caller, name: str, token_id: str) -> None:
        caller.require_admin()

        def decide(tables: Tables) -> Change:
            for hashed, token in tables.tokens.items():
                if (token.user, token.id) == (name, token_id):
                    return Change(tokens={hashed: None})
            raise NotFoundError(f"{name} has no token with that id. The list of users shows the ids.")

        self._registry.change(decide)

    def _view(self, tables: Tables, name: str) -> UserView:
        user = _find(tables, name)
        return UserView(
            name=name,
            rights=user.rights,
            tokens=[TokenView(id=row.id, created=row.created) for row in tables.tokens.values() if row.user == name],
            gpu_hours=usage.gpu_hours(user, tables, self._board.latest),
            storage_gb=usage.stored_bytes(user, tables) / GB,
            active_jobs=sum(record.owner == name and record.is_active for record in tables.open_jobs),
        )


def _find(tables: Tables, name: str) -> User:
    if name not in tables.users:
        raise NotFoundError(f"There is no user {name}. Add one with: yolotune admin user {name}")
    return tables.users[name]
