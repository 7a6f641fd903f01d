"""Kim et al.'s method, on axial slices."""
