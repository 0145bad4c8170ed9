"""Keep text as text in Markdown and LaTeX."""

import re

from tierbench.analysis.wording import printable

# The colon, the at sign and "www." would otherwise make links, and an underscore within a word is harmless.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|#~$&@{}]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=]", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?=\s|$)")

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#{}"}
    # After a line break or an item these would be read as options, and beside each other they would be joined.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"-": "-{}", "`": r"\textasciigrave{}", '"': r"\textquotedbl{}", "_": r"\_\allowbreak{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}"}
    | {"−": "$-$", "×": r"$\times$", "η": r"$\eta$", "ε": r"$\varepsilon$", "α": r"$\alpha$", "²": "$^2$"}
    | {"∞": r"$\infty$"}
)


def markdown(text: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKDOWN.sub(r"\\\g<0>", printable(text).strip()))


def latex(text: str) -> str:
    return printable(text).translate(_LATEX)
