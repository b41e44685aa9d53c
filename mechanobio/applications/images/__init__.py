"""Calibration of a stochastic model to an image. Its networks need the `encoder` extra."""
