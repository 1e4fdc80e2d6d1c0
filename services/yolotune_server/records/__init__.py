"""What the service keeps in the store, beside each job's own folder."""
