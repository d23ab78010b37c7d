"""Reading and replacing files, on the local disk or through fsspec."""
