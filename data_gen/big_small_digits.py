"""Seven-segment digits in two sizes, 26,040 images of 50 x 50."""

from thesis_ae.cli import generate_dataset

if __name__ == "__main__":
    generate_dataset("big-small-digits")
