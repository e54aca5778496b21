"""Score normalisation: taking out of a score what strangers who look alike also share."""
