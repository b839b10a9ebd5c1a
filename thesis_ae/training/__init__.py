"""The training loop, and the pipeline that runs the stages of a recipe through it."""
