"""The web console. Its HTML is in the top-level `templates/` folder."""
