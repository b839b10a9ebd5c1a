"""Figure 4.7: with and without IFT on MNIST."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("figure_4_7")
