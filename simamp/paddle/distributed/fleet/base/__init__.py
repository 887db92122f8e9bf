"""What fleet is configured with."""
