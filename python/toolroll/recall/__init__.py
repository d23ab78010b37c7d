"""Project memory: Markdown cut into passages, their ranking, and a host's own store."""
