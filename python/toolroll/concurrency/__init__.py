"""Cancellation, worker threads, child interpreters, and what makes a fork safe."""
