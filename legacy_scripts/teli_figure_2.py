"""Teli's Figure 2: optimisers and pre-trainers on MNIST."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("teli_figure_2")
