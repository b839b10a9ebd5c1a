"""Figure 4.12: what IFT gains at each checkpoint."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("figure_4_12")
