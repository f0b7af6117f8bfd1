"""The pages of whoever runs the installation. None shows content."""
