"""A half-scale robot arm with three links, 10,000 images of 140 x 140."""

from thesis_ae.cli import generate_dataset

if __name__ == "__main__":
    generate_dataset("arm-3d-half")
