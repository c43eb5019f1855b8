"""birnn data: download every built-in dataset, and print its cache directory."""

from argparse import Namespace

from ..datasets.download import fetch_dataset
from ..datasets.registry import DATASETS


def main(_command: Namespace) -> None:
    for source in DATASETS:
        print(f"{source.name}: {fetch_dataset(source)}")
