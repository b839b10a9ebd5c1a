"""Table 3.2: the training time of Table 3.1's runs."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("table_3_2")
