"""`Model`: a model function as arrays in, arrays out."""

from slimlite.model.wrapper import Model

__all__ = ["Model"]
