"""Every page."""

from yolotune_server.web import assets, compare, datasets, jobs, new_job, sign_in

ROUTERS = [module.router for module in (assets, sign_in, datasets, new_job, jobs, compare)]
"""`/jobs/new` comes before `/jobs/{id}`."""
