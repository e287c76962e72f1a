"""Reading a table as people save it: its encoding, its layout, its numbers and its odd rows."""
