"""Reverse mode and nothing else. Read `node`, `forward`, `backward`, and then the rest."""
