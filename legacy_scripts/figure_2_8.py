"""Figure 2.8: samples of the arm with two links."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("figure_2_8")
