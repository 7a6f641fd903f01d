"""What a saved scene keeps."""
