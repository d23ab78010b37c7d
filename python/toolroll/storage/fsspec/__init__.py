"""`Source` and `Writer` on an fsspec file system. The host brings it, so fsspec is not imported."""
