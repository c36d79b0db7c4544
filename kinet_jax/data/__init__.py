"""Episodes on disk, and readers of outside recordings."""
