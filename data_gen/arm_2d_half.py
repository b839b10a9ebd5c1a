"""A half-scale robot arm with two links, 23,968 images of 100 x 100."""

from thesis_ae.cli import generate_dataset

if __name__ == "__main__":
    generate_dataset("arm-2d-half")
