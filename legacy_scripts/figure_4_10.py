"""Figure 4.10: with and without IFT on arm-2d."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("figure_4_10")
