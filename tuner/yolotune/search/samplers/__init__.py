"""Samplers propose settings. Each is rebuilt from the history on every call, so none has state to save."""
