"""The age models of luminescence, zircon and fission-track dating."""
