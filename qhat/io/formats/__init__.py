"""Readers of genotypes: one module per format, each with `read(path, request)`."""
