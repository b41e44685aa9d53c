"""Meshes and their symmetry, as plain arrays."""
