"""A short-lived process that prints where a Ray cluster's dashboard is, and the header that it wants."""

import json
import sys

from ray._private.authentication.http_token_authentication import get_auth_headers_if_auth_enabled
from ray.dashboard.utils import ray_address_to_api_server_url


def main(address: str) -> None:
    is_dashboard = address.startswith(("http://", "https://"))
    try:
        endpoint = {
            "url": address.rstrip("/") if is_dashboard else ray_address_to_api_server_url(address),
            "driver_address": "auto" if is_dashboard else address,  # Ray tells a job's driver where its cluster is
            "headers": get_auth_headers_if_auth_enabled({}),
        }
    except Exception as error:
        sys.exit(str(error))
    print(json.dumps(endpoint))


if __name__ == "__main__":
    main(sys.argv[1])
