"""Text in memory, with no I/O: documents, replacing, tolerant matching, diffs and patches."""
