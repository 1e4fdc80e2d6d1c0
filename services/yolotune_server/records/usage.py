"""What each user has used, and whether that is past a quota."""

from yolotune_server.records.bulletin import Bulletin
from yolotune_server.records.tables import JobRecord, Tables, User
from yolotune_server.settings import GB


def gpu_seconds(record: JobRecord, bulletin: Bulletin) -> float:
    standing = bulletin.jobs.get(record.id)
    return max(record.gpu_seconds, standing.gpu_seconds if standing else 0.0)


def gpu_hours(user: User, tables: Tables, bulletin: Bulletin) -> float:
    jobs = (record for record in tables.jobs.values() if record.owner == user.name)
    return (user.deleted_gpu_seconds + sum(gpu_seconds(record, bulletin) for record in jobs)) / 3600


def stored_bytes(user: User, tables: Tables) -> int:
    uploads = sum(upload.size for upload in tables.uploads.values() if upload.owner == user.name)
    return uploads + sum(record.size for record in tables.jobs.values() if record.owner == user.name)


def past_gpu_quota(user: User, tables: Tables, bulletin: Bulletin) -> str | None:
    quota = user.rights.max_gpu_hours
    if quota is None or gpu_hours(user, tables, bulletin) < quota:
        return None
    return f"{user.name} has used the quota of {quota:g} GPU-hours. The administrator can raise it."


def past_storage_quota(user: User, tables: Tables, adding: int = 0) -> str | None:
    quota = user.rights.max_storage_gb
    if quota is None or (size := stored_bytes(user, tables) + adding) <= quota * GB:
        return None
    return (
        f"{user.name} would be storing {size / GB:.3g} GB, and the quota is {quota:g} GB. "
        "Delete jobs or datasets, or ask the administrator to raise it."
    )
