# The examples use only the public API.
