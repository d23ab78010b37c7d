"""Running commands: bash under a supervisor, with bounded output and background jobs."""
