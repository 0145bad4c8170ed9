"""Running many checks, so that all their problems can be shown at once."""

from collections.abc import Callable
from dataclasses import dataclass, field

from botocore.exceptions import BotoCoreError, ClientError

from tierbench.ec2.aws import DENIED, aws_errors, code_of
from tierbench.errors import TierbenchError
from tierbench.utils.formatting import first_line


class NotCheckedError(Exception):
    """A check that could not be made. The message is the cause, as a clause."""


@dataclass
class Checklist:
    """Each step returns its result, or None if it found a problem or could not be made."""

    say: Callable[[str], None]
    problems: list[str] = field(default_factory=list)

    def required[T](self, step: Callable[[], T]) -> T | None:
        """Take a step that the launch cannot do without, so that any refusal is a problem."""
        try:
            with aws_errors():
                return step()
        except TierbenchError as error:
            self.problems.append(str(error))
        return None

    def optional[T](self, what: str, check: Callable[[], T]) -> T | None:
        """Make a check whose own requests the launch does not need, so that a refusal of those is only reported."""
        try:
            return check()
        except TierbenchError as error:
            self.problems.append(str(error))
        except ClientError as error:
            call, code = error.operation_name, code_of(error)
            self.not_checked(what, f"you may not call {call}" if code in DENIED else f"AWS answered {call} with {code}")
        except (BotoCoreError, NotCheckedError) as error:
            self.not_checked(what, first_line(error))
        return None

    def not_checked(self, what: str, cause: str) -> None:
        self.say(f"Not checked: {what} ({cause}).")

    def conclude(self) -> None:
        """Raise an error if there is a problem. Several are listed first."""
        problems = list(dict.fromkeys(self.problems))
        if len(problems) == 1:
            raise TierbenchError(problems[0])
        for problem in problems:
            self.say(f"Problem: {problem}")
        if problems:
            raise TierbenchError(f"Nothing was uploaded or started. Fix these {len(problems)} problems first.")
