"""Data that earlier releases wrote, the program that records it, and the tests that open it."""
