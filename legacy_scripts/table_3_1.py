"""Table 3.1: RBMs against the standard shallow autoencoders."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("table_3_1")
