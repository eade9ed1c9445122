"""Schema, defaults and catalogues, resolved into one validated plan."""
