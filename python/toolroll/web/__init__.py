"""Fetching a page: the address rule, the download, decoding and conversion."""
