"""Table 3.5: three architectures, pre-trained by DAEs."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("table_3_5")
