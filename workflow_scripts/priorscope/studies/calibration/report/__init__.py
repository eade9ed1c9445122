"""The calibration study's figures, tables and findings."""
