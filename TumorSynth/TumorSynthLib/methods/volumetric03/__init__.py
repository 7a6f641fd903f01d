"""Runs the volumetric models of release 0.3, which paint flat regions with a network's texture."""
