"""The job, its search space, and the events that record its history. Pydantic and numpy only."""
