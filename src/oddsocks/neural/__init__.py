"""Recurrent networks: training in PyTorch, and compiled evaluation of what was trained."""
