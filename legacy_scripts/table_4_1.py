"""Table 4.1: arm-2d at each of IFT's checkpoints."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("table_4_1")
