"""Supports, pressures, cavities and contact."""
