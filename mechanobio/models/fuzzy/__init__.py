"""Mamdani inference, of type 1 or interval type 2."""

from mechanobio.models.fuzzy.model import Fuzzy

MODEL = Fuzzy
