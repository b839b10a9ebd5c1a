"""Figure 2.4: samples of MNIST."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("figure_2_4")
