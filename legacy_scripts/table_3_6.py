"""Table 3.6: three architectures, pre-trained by RBMs."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("table_3_6")
