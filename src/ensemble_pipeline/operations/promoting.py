"""`promote` and `rollback`: move an alias in MLflow's registry."""

from ensemble_pipeline.catalog.entries import from_folder
from ensemble_pipeline.catalog.tables import GivenTable
from ensemble_pipeline.errors import Refused, UserError
from ensemble_pipeline.operations.measuring import log_figures, set_against
from ensemble_pipeline.operations.surroundings import scoring, the_model, tracked
from ensemble_pipeline.parameters import Invocation
from ensemble_pipeline.report.terminal import Terminal
from ensemble_pipeline.tracking.models import GivenModel
from ensemble_pipeline.tracking.records import name_model
from ensemble_pipeline.tracking.registry import Alias, parse_alias


def gate_files(invocation: Invocation) -> GivenTable | None:
    return [from_folder(invocation.folder, name) for name in invocation.options.if_better] or None


def _judge(
    invocation: Invocation,
    given: GivenModel,
    alias: Alias,
    old: str | None,
    gate: GivenTable | None,
    terminal: Terminal,
) -> tuple[bool, str]:
    """Whether the model may be promoted, and why."""
    if gate is None:
        return True, f"{given.name} was promoted without a comparison."
    if old is None:
        with scoring(invocation, gate, terminal):  # A wrong name should not wait for the next day.
            return True, f"{given.name} is the first, with none to be compared with."
    holder = alias.open(old)
    figures = set_against(invocation, [given, holder], gate, terminal)
    log_figures(alias.tracker, {"second": holder}, figures)
    return figures["better"], f"On {figures['data']}, {figures['summary']}"


def _with_users_reason(invocation: Invocation, reason: str) -> str:
    return f"{invocation.options.reason}. {reason}" if invocation.options.reason else reason


def promote(invocation: Invocation, gate: GivenTable | None, terminal: Terminal) -> str:
    """Returns the version that the alias is then on. With rows as a `gate`, it must be better on them."""
    name, given = parse_alias(invocation.options.alias), the_model(invocation)
    _ = given.model  # A damaged one goes no further.
    with tracked(invocation, "promote", "@".join(name)) as tracker:
        alias = Alias(tracker, *name)
        name_model(tracker, "first", given.name, given.fingerprint)
        old, new = alias.current(), alias.version_of(given)
        if new is not None and new == old:
            terminal.say(f"{alias} is on this model already, as version {new}.")
            return new
        passed, reason = _judge(invocation, given, alias, old, gate, terminal)
        if passed:
            new = new or alias.register(given)
            alias.move(old, new, _with_users_reason(invocation, reason))
            terminal.say(f"{alias} is now version {new}" + (f", and was {old}." if old else "."))
        else:
            tracker.log({}, {}, {"reason": f"Refused. {reason}"})
    terminal.tracked(tracker.run_id, tracker.uri, tracker.link)
    if not (passed and new):
        raise Refused(f"{given.name} is not shown to be better, so {alias} stays on version {old}.")
    return new


def rollback(invocation: Invocation, terminal: Terminal) -> str:
    """Returns the version that the alias is then on."""
    name = parse_alias(invocation.options.alias)
    with tracked(invocation, "rollback", "@".join(name)) as tracker:
        alias = Alias(tracker, *name)
        if (old := alias.current()) is None:
            raise UserError(f"MLflow at {tracker.uri} has no {alias}. Check the name.")
        if (new := alias.before(old)) is None:
            raise UserError(
                f"{alias} is on version {old}, and no promotion to it is recorded that could be "
                f"undone. Name a version: ensemble promote models:/{alias.name}/VERSION {alias}"
            )
        _ = alias.open(new).model  # The alias only ever moves to a whole model.
        reason = _with_users_reason(invocation, f"Rolled back from version {old}.")
        alias.move(old, new, reason, back=True)
    terminal.say(f"{alias} is back on version {new}, and was {old}.")
    terminal.tracked(tracker.run_id, tracker.uri, tracker.link)
    return new
