"""Our recipes beside other tuners, on recorded learning curves."""
