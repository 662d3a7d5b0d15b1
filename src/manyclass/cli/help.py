"""A verb's `--help`: what it does, the examples in its docstring, and its options in groups."""

import inspect
from typing import TYPE_CHECKING

from typer.core import TyperCommand

if TYPE_CHECKING:
    from typer._click import Context, HelpFormatter

# A flag that is in no group is one of its verb's main options, which come first.
GROUPS = {
    "Columns": "--ignore --type --weight",
    "Labels": "--order --path-separator --taxonomy --label-separator --sequence --label-map --corrections",
    "Model": "--estimator --param --metric --class-weight --like --max-size --augment --seed",
    "Validation": "--validation --folds --group --time-column --test --test-sheet",
    "Decisions": "--min-precision --confidence --set-coverage --set-kind --costs --review-cost --out-of-scope --priors",
    "Output": "--top --keep --explain --raw-cells --json --report --no-rows --verbose",
    "Pretrained encoders": "--embeddings --prompt --cache-vectors",
    "Time and hardware": "--budget --threads --memory --cluster --device",
    "Reading files": "--format --sheet --encoding --header --decimal --date-order",
}
_HEADINGS = {flag: heading for heading, flags in GROUPS.items() for flag in flags.split()}


class Verb(TyperCommand):
    @property
    def examples(self) -> list[str]:
        """The lines after the first paragraph of the verb's docstring."""
        return inspect.cleandoc(self.help or "").partition("\n\n")[2].splitlines()

    def collect_usage_pieces(self, ctx: "Context") -> list[str]:
        return [*(str(own.metavar) for own in self.params if own.param_type_name == "argument"), "[OPTIONS]"]

    def format_help_text(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_text(inspect.cleandoc(self.help or "").partition("\n\n")[0])
        with formatter.section("Examples" if len(self.examples) > 1 else "Example"):
            for example in self.examples:  # not wrapped, so that each can be pasted
                formatter.write(f"  {example}\n")

    def format_options(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        sections: dict[str, list[tuple[str, str]]] = {heading: [] for heading in ("Arguments", "Options", *GROUPS)}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                if parameter.param_type_name == "argument":  # by its name alone: Typer would add a Python type
                    sections["Arguments"].append((str(parameter.metavar), record[1]))
                else:
                    sections[_HEADINGS.get(parameter.opts[0], "Options")].append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)
