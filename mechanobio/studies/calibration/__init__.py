"""Bayesian calibration to measurements."""
