"""The annotator study's figures, tables and findings."""
