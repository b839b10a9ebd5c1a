"""Teli's Table 1: pairwise t-tests of the methods' errors and times."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("teli_table_1")
