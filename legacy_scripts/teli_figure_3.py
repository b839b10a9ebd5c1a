"""Teli's Figure 3: optimisers and pre-trainers on the Olivetti faces."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("teli_figure_3")
