"""The command line. Each command imports what it needs when it runs, so that `--help` is instant."""

import gc
import io
import sys
import traceback

import typer

from NoduleClassifierLib.cli import classifying, data, evaluating, finding, training
from NoduleClassifierLib.cli.terminal import EXIT_FAULT, EXIT_REFUSED, with_flags
from NoduleClassifierLib.core.errors import InputError

_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000  # at the usual 700, collecting is a tenth of a cold start

app = typer.Typer(
    help="Lung nodule malignancy probabilities from CT. Research software, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    classifying.demo,
    finding.find,
    classifying.classify,
    classifying.batch,
    classifying.models,
    data.download,
    data.prepare,
    training.train,
    training.combine,
    evaluating.evaluate,
    evaluating.study,
):
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a nodule's name may not fit the terminal's encoding
    try:
        app(arguments, prog_name="nodule-classifier")
    except (InputError, OSError, MemoryError) as error:
        reason = "There is not enough memory. Crop the scan, or close other programs."
        print(
            f"Error: {reason if isinstance(error, MemoryError) else with_flags(str(error))}", file=sys.stderr
        )
        sys.exit(EXIT_REFUSED)
    except Exception:
        traceback.print_exc()
        print(
            "Error: this is a fault of NoduleClassifier's, not of your input. Please report it.",
            file=sys.stderr,
        )
        sys.exit(EXIT_FAULT)
