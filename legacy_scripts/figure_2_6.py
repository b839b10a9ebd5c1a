"""Figure 2.6: samples of the big and small digits."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("figure_2_6")
