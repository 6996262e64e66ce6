"""A real router under a steady mix of all that it does. docs/testing.md has the criteria."""
