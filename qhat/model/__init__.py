"""Plain records and the error classes."""
