"""What is written to disk: archives, and the digests that tell one run from another."""
