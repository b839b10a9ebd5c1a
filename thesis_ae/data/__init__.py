"""Data sources, input validation and the mapping from columns to network inputs."""
