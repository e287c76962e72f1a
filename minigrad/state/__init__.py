"""A user's own objects: the one walk over them, the one snapshot, and the line that is running."""
