"""The regression behind `adjust`: arrays in, arrays out. Start with window.py."""
