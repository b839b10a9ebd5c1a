"""Teli's Figure 1: optimisers and pre-trainers on the USPS digits."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("teli_figure_1")
