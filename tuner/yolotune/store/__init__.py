"""Where jobs keep their state."""
