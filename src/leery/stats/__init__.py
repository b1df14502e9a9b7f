"""Pure functions on arrays. Nothing here knows about files, class names or results."""
