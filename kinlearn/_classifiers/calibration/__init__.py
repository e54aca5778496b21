"""Making scores mean the same for every family, photograph and collection."""
