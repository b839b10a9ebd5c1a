"""Table 3.4: alternate sparsity beside DAEs and RBMs, on all five data sets."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("table_3_4")
