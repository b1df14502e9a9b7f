"""A guard, for the terminal."""
