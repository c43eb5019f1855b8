"""birnn verify: run the tutorials, and evaluate each claim."""

from __future__ import annotations

import shutil
import sys
from argparse import Namespace
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import Iterator

from ..errors import CommandError, log_info
from ..system.shells import format_birnn_command
from ..verification.claims import FAILS, load_claims
from ..verification.evaluation import evaluate_claims
from ..verification.report import format_json, format_table


def main(arguments: Namespace) -> None:
    claims = load_claims()
    if arguments.tutorials:
        claims = [claim for claim in claims if claim.tutorial in arguments.tutorials]
    with _open_runs_directory(arguments.out) as runs_directory:
        results = evaluate_claims(
            claims, runs_directory, full=arguments.full or arguments.huge, huge=arguments.huge
        )
    print(format_json(results) if arguments.json else format_table(results))
    failure_count = sum(result.verdict == FAILS for result in results)
    if failure_count:
        raise CommandError(f"{failure_count} of {len(results)} claims fail.", code="claims_failed")


@contextmanager
def _open_runs_directory(output_directory: Path | None) -> Iterator[Path]:
    """Yield `output_directory`, or a temporary directory. On interruption, log how to resume."""
    directory = output_directory or Path(mkdtemp())
    try:
        yield directory
    except (KeyboardInterrupt, SystemExit):
        if output_directory:
            log_info(f"\nStopped. To resume:\n  {format_birnn_command(*sys.argv[1:])}")
        else:
            log_info("\nStopped. With --out DIR, verify keeps its runs and can resume them.")
        raise
    finally:
        if not output_directory:
            shutil.rmtree(directory, ignore_errors=True)  # Windows cannot delete an open file
