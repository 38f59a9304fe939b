"""Choose the variations of `standard` again, and write them to the listing."""

from __future__ import annotations

import argparse
import os
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from onnx_conformance.errors import UsageError
from onnx_conformance.generators.recipes.registry import all_histories, history_of
from onnx_conformance.variations.listing import (
    FILE,
    Listing,
    listing_of,
    read_listing,
    write_listing,
)
from onnx_conformance.variations.sifting.rules import choose


def _listing_for(name: str, position: int) -> Listing:
    return listing_of(choose(history_of(name)[position]))


def main() -> None:
    parser = argparse.ArgumentParser(prog="tox -e variations --", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="OPERATOR", help="by default, all")
    try:
        names = [history_of(it)[0].name for it in parser.parse_args().names]
    except UsageError as error:
        parser.error(str(error))
    kept = read_listing().items() if names else ()
    listing = {path: it for path, it in kept if path.partition("/")[0] not in names}
    versions = [
        (name, at) for name in names or all_histories() for at in range(len(history_of(name)))
    ]
    with ProcessPoolExecutor() as pool:
        for found in pool.map(_listing_for, *zip(*versions, strict=True)):
            listing |= found
    write_listing(listing)
    entries = (it for of_path in listing.values() for of_case in of_path.values() for it in of_case)
    counts = Counter(entry.partition(":")[0] for entry in entries)
    print(f"{FILE} lists {counts.total():,} cases:")
    for variation, count in counts.most_common():
        print(f"{count:>8,} {variation}")


if __name__ == "__main__":
    main()
