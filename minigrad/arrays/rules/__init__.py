"""The rules for NumPy's functions. Importing a module adds its rules to `RULES`.

A function here that has the name of one of NumPy's is its rule. One-line rules are in a table.
"""
