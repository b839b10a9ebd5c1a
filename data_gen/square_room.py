"""A square and a hollow room, 100,000 images of 40 x 40."""

from thesis_ae.cli import generate_dataset

if __name__ == "__main__":
    generate_dataset("square-room")
