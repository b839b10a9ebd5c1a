"""Write the turned and scaled patches of the Olivetti faces, and a sheet of samples."""

from thesis_ae.cli import generate_dataset

if __name__ == "__main__":
    generate_dataset("olivetti")
