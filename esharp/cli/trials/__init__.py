"""Runs a user's program many times, and leaves the user's files as they were."""
