"""`python -m sigchart`."""

from sigchart.cli import main

if __name__ == "__main__":
    main(prog_name="sigchart")
