"""The models, and how a case finds its own."""

from mechanobio.models.templates import template

__all__ = ["template"]
