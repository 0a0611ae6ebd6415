"""`python -m tests.lab install` downloads everything that the lab would fetch on first use."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.lab import software
from tests.lab.errors import LabError


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.lab", description=__doc__)
    parser.add_argument("command", choices=["install"])
    parser.parse_args()
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(software.bundle, software.BUNDLES))
    except LabError as error:
        sys.exit(str(error))
    print(f"The lab's programs are in {software.STORE}")


if __name__ == "__main__":
    main()
