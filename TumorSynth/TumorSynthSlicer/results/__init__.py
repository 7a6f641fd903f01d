"""The nodes that the user keeps."""
