"""The sources of candidate patches, one a file."""
