"""Shared memory: storage, views and writes."""
