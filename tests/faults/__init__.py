"""A cluster under load and faults, and the checks of what its clients saw."""
