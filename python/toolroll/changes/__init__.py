"""Changes to files: plan, lock, commit, roll back, and remember what has been read."""
