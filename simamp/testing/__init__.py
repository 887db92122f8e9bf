"""The pytest plugin's workings."""
