"""Every descriptor in this package becomes a device."""
