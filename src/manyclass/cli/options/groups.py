"""Groups of flags that reach a verb as one record."""

import functools
import inspect
from collections.abc import Callable


def with_flag_groups(verb: Callable[..., None]) -> Callable[..., None]:
    """The verb as Typer is to see it: each parameter `Annotated[Record, build]` becomes the parameters of `build`."""
    groups, shown = {}, list[inspect.Parameter]()
    for name, parameter in inspect.signature(verb).parameters.items():
        if inspect.isfunction(build := parameter.annotation.__metadata__[0]):
            groups[name] = build, (flags := inspect.signature(build).parameters)
            shown += flags.values()
        else:
            shown.append(parameter)

    @functools.wraps(verb)
    def command(**given: object) -> None:
        records = {name: build(**{flag: given.pop(flag) for flag in flags}) for name, (build, flags) in groups.items()}
        verb(**given, **records)

    command.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    return command
