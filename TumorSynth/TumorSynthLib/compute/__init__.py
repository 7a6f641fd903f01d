"""Numerical tools on tensors, which know nothing of scans or models."""
