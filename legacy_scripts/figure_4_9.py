"""Figure 4.9: with and without IFT on the big and small digits."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("figure_4_9")
