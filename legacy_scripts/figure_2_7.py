"""Figure 2.7: samples of the arm with three links."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("figure_2_7")
