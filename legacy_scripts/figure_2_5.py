"""Figure 2.5: samples of the square and room images."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("figure_2_5")
