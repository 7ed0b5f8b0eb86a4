"""What a method learns as it goes: distances, tolerances, proposals and step sizes."""
