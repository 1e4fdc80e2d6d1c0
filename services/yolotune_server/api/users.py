"""Routes for users, their tokens and the cluster that they share."""

from typing import Annotated

from fastapi import Path

from yolotune.domain.views import USER_NAME, ClusterView, NewToken, Page, Rights, UserView
from yolotune_server.api.requests import Paged, TheCaller, TheService, new_router

router = new_router("users")

Name = Annotated[str, Path(pattern=USER_NAME)]


@router.get("/v1/me")
def get_own_user(service: TheService, caller: TheCaller) -> UserView:
    """Your rights, quotas and usage."""
    return service.users.get(caller, caller.name)


@router.get("/v1/cluster")
def get_cluster(service: TheService, caller: TheCaller) -> ClusterView:
    """The cluster's size, how much of it is in use, and the length of the queue."""
    return service.cluster(caller.tables)


@router.get("/v1/users")
def list_users(service: TheService, caller: TheCaller, window: Paged) -> Page[UserView]:
    """For an administrator: everyone, with GPU-hours and storage."""
    return service.users.list(caller, window)


@router.patch("/v1/users/{name}")
def set_user(service: TheService, caller: TheCaller, name: Name, rights: Rights) -> UserView:
    """For an administrator: add a user, or change the rights that are given."""
    return service.users.grant(caller, name, rights)


@router.post("/v1/users/{name}/tokens", status_code=201)
def issue_token(service: TheService, caller: TheCaller, name: Name) -> NewToken:
    """For an administrator. Only the token's hash is stored."""
    return service.users.issue_token(caller, name)


@router.delete("/v1/users/{name}/tokens/{id}", status_code=204)
def revoke_token(service: TheService, caller: TheCaller, name: Name, id: str) -> None:
    """For an administrator. It takes effect at once, on every replica."""
    service.users.revoke_token(caller, name, id)
