"""What is measured of one tumor, scan or set of pictures."""
