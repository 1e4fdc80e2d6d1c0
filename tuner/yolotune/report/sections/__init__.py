"""The parts of the report. Each is a function of the history that gives a `Section`."""
