"""Options and messages that several subcommands share."""

import argparse
import functools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mcaunet_training.loop import Progress


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help="'ct', 'fundus' or a model file (default: chosen from the input)")
    add_device(parser)


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="cpu, cuda, cuda:N or mps (default: the fastest there is)")


def add_where(parser: argparse.ArgumentParser) -> None:
    text = "take only these cases; repeats, and takes COLUMN=A,B and COLUMN!=VALUE"
    parser.add_argument("--where", action="append", default=[], metavar="COLUMN=VALUE", help=text)


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace output that exists")


def say(message: str) -> None:
    from tqdm import tqdm

    tqdm.write(message, file=sys.stderr)


def say_once() -> Callable[[str], None]:
    return functools.cache(say)


@contextmanager
def training_bar(title: str = "training") -> Iterator[Callable[..., None]]:
    """A bar that appears at the first step, and on the first process only."""
    from tqdm import tqdm

    shape = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    quiet = os.environ.get("RANK", "0") != "0"
    with tqdm(desc=title, total=1.0, bar_format=shape, delay=1, disable=quiet, mininterval=1, leave=False) as bar:

        def report(progress: "Progress", name: str = title) -> None:
            bar.set_description_str(name, refresh=False)
            bar.set_postfix_str(f"step {progress.step}, loss {progress.loss:.3f}", refresh=False)
            if not quiet:
                bar.update(progress.fraction - bar.n)

        yield report
