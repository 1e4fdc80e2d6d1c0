"""Model families. The only package that imports torch."""
