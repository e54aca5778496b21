"""Parameters, arrays, files and progress: what any program needs."""
