"""Reading images, finding and framing faces, and the work that is done once for each face."""
