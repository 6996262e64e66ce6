"""Measures Spillway beside nats-server. Run it with `./run bench`."""
