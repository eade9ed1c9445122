"""Turn requests into scores or text. Nothing here knows of datasets or calibration."""
