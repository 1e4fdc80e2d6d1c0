"""Statistics on finished trials."""
