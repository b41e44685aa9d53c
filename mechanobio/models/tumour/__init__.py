"""Tumour and T cells as agents in a plane."""
