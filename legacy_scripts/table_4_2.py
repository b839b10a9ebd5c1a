"""Table 4.2: training time with and without IFT."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("table_4_2")
