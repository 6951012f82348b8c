"""Ancestry from allele frequencies alone (Summix2: Stoneman et al. 2024)."""
