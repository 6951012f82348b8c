"""Allele frequencies: one module per format, and the files of the results."""
