"""The one route from faces to log-odds: steps, a scorer, and a calibration."""
