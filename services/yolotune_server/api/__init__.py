"""The REST API: HTTP in, a call to the service, HTTP out."""
