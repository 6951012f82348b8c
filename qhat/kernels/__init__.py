"""Compiled arithmetic. Arrays in, arrays out: no files, names, logging or threads."""
