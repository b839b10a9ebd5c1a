"""Table 3.3: compression with and without a sparse step."""

from thesis_ae.cli import reproduce_item

if __name__ == "__main__":
    reproduce_item("table_3_3")
