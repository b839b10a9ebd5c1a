"""Figure 4.13: test arms above their reconstructions."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("figure_4_13")
