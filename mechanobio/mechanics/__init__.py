"""Strain energies, growth laws and the bodies made of them, in UFL."""
