"""Rebuilds the trained change to the default encoder. See README.md."""
