"""Validation, uncertainty propagation and sensitivity, on a surrogate."""
