"""What stored files name, to tell what wrote them."""

__version__ = "0.4.0"
NORMALIZATION = "median-csf-1"  # The intensity scale of `scans.intensity`, on which models and caches depend.
