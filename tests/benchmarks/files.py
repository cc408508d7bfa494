"""`data.read` on 100,000 rated pairs, in each format."""

import tempfile
from functools import partial
from pathlib import Path

from nlplab import data
from tests.benchmarks.timing import seconds


def main():
    frame = data.load("sickr", "train").to_pandas().sample(100_000, replace=True, random_state=0)
    writers = {
        "csv": frame.to_csv,
        "jsonl": partial(frame.to_json, orient="records", lines=True),
        "parquet": frame.to_parquet,
        "xlsx": frame.to_excel,
    }
    with tempfile.TemporaryDirectory() as folder:
        for suffix, write in writers.items():
            write(path := Path(folder, f"pairs.{suffix}"))
            print(f"100,000 rows of {suffix}: {seconds(partial(data.read, path, 'sts')):.1f} s")
