"""Scans and micrographs, with the sizes and scales that their files state."""
