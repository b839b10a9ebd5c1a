"""The thesis's tables and figures as grids of recipes, with records and verdicts."""
