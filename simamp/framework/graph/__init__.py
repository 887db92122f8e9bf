"""Static programs: what they are made of, and how they are built, rewritten and run."""
