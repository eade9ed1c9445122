"""Templates, label spaces and the table of requests that they produce."""
