"""The rules for NumPy's functions. Importing a module adds its rules to `RULES`."""
