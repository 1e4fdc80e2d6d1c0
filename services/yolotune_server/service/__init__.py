"""What users can do, whatever they come through: the REST API or the web pages. No HTTP here."""
