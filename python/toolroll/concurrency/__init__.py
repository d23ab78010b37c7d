"""Cancellation, worker threads, child interpreters, and values that are kept per process."""
