"""Constitutive laws, in UFL."""
