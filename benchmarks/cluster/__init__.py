"""A real cluster on loopback, under load: broken on purpose, scaled, and costed."""
