"""Chains: neighbouring loops that the runtime queues, and then runs together through the cache."""
