"""Patches in the Begin/End and unified formats: parsing them, and applying their chunks."""
