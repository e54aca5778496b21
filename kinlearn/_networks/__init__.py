"""Network definitions and their weights. Everything here needs torch."""
