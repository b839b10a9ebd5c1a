"""Figure 4.11: with and without IFT on arm-3d."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("figure_4_11")
