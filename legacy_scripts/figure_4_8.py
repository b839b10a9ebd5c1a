"""Figure 4.8: with and without IFT on square-room."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("figure_4_8")
