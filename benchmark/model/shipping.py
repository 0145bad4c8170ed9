"""Training a study's model on all the rows, into a file."""

from pathlib import Path

from tierbench.analysis.text.money import offset_note, policy_sentence
from tierbench.errors import TierbenchError
from tierbench.model.file import is_model_file
from tierbench.model.from_study import refitted
from tierbench.model.options import TrainOptions
from tierbench.study.study import Study
from tierbench.utils.formatting import count
from tierbench.utils.output_folder import replacing
from tierbench.utils.terminal import Terminal

ROWS_CHECKED = 2000


def train_to_file(study: Study | str | Path, options: TrainOptions) -> Path:
    """Write the model file, and say what it holds. It replaces no file but another model's."""
    if options.out is None:
        raise TierbenchError("Name the model file to write, with --out.")
    out, terminal = Path(options.out).expanduser(), Terminal(options.quiet)
    if out.exists() and not (out.is_file() and is_model_file(out)):
        raise TierbenchError(f"{out} is not a model file, and would be lost. Choose another --out.")
    with refitted(study, options, all_rows=True) as model, terminal.messages.status("Training the model"):
        assert model.rows
        facts, rows = model.facts, model.rows.train
        sample = rows.sample(ROWS_CHECKED, seed=0).cells()
        policy = model.call("builtins:getattr", "policy")
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out) as draft:
            holds_rows = model.call("tierbench.model.file:write_model", facts, draft.absolute(), sample)
    for line in (facts.summary, *model.notes, f"It was tuned and fitted again on all {count(len(rows), 'row')}."):
        terminal.say(line)
    if policy:
        terminal.say(policy_sentence(policy, facts.quantity) if facts.acts else offset_note(policy))
    if holds_rows:
        terminal.say(
            "This model is made of training rows, so the file holds them. Share it only as you would the data."
        )
    terminal.say(f"Model: {out} ({out.stat().st_size:,} bytes)")
    return out
