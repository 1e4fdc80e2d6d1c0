"""Events as lines of a job's log."""

from yolotune.domain import events
from yolotune.domain.fidelity import FULL
from yolotune.domain.history import History


def narrate(event: events.Event, history: History) -> str | None:
    """The history already includes the event."""
    match event:
        case events.DriverStarted():
            return f"Running on {event.placement}."
        case events.Planned():
            return f"Planned {event.plan.epochs:,} epochs."
        case events.TrialCreated():
            settings = ", ".join(f"{name}={value}" for name, value in event.config.items())
            how = f"{event.stage}, seed {event.seed}" + ("" if event.fidelity == FULL else f", {event.fidelity}")
            return f"Trial {event.trial} ({how}) goes to epoch {event.target}: {settings}"
        case events.TrialPromoted():
            return f"Trial {event.trial} is promoted to epoch {event.target}."
        case events.TrialsCut():
            return f"Cut: trial {', '.join(map(str, event.trials))}."
        case events.SegmentFinished():
            trial = history.trials[event.trial]
            best = "" if trial.best is None else f", with a best of {trial.best:.4f}"
            return f"Trial {trial.number} {event.outcome.replace('_', ' ')} after epoch {trial.epochs}{best}."
        case events.SegmentLost():
            return f"Trial {event.trial} lost its worker: {event.cause}"
        case events.SearchEnded():
            return f"The search has ended. Trial {event.winner} goes on to confirmation."
        case events.TrialScored():
            return f"Trial {event.trial} scores {event.evaluation.objective:.4f} on {history.setup.scored_split}."
    return None
