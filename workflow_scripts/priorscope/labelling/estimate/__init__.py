"""`priorscope sample` and `estimate`: rows for a person to label, and findings that their labels correct."""
