"""Cancellation, worker threads, and values that are kept per process."""
