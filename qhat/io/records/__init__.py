"""What the readers of VCF-like formats share: records with a REF, ALTs and calls."""
