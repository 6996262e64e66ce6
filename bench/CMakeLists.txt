# Load generators.
