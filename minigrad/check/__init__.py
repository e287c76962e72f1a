"""Verify gradients against slopes measured from values alone."""
