"""Reading a table as people save it: its encoding, layout, numbers and summary rows."""
