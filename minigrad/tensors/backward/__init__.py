"""The backward pass as users get it: the engine's walk, with hooks and guards around it."""
