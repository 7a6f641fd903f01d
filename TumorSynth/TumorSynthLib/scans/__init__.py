"""What is measured of a scan before any tumor goes into it."""
