"""The default method: a shape network and a paint network, both 3D."""
