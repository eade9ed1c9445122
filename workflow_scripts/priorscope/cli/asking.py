"""Put a command's questions to the user on a terminal, or else turn them into whole commands."""

import shlex
import sys
from collections.abc import Callable
from typing import TypeVar

from priorscope.cli.main import build_parser
from priorscope.common.errors import PriorscopeError
from priorscope.common.process import STOPPED_STATUS
from priorscope.labelling.questions import Answers, Question, likely_readings

T = TypeVar("T")


def answered(name: str, options: Answers, attempt: Callable[[Answers], T]) -> tuple[T, Answers]:
    """Return what `attempt`, which writes nothing, gives once it has no question left, and the options that it took."""
    answers: Answers = {}
    while True:
        try:
            result = attempt(options | answers)
        except Question as question:
            if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
                raise _with_commands(name, options, attempt, question) from None
            answers |= _ask(question)
        else:
            if answers:
                print(f"The same without questions: {_command(name, options | answers)}\n")
            return result, options | answers


def _with_commands(name: str, options: Answers, attempt: Callable[[Answers], T], first: Question) -> PriorscopeError:
    questions, readings = likely_readings(lambda answers: attempt(options | answers), first)
    lines = [f"{options['file']} needs an answer, so nothing was written.", *(each.spelt(_flags) for each in questions)]
    commands = [f"  {_command(name, options | answers)}" for answers in readings]
    return PriorscopeError("\n".join([*lines, "Run the command that fits, or combine the flags yourself:", *commands]))


def _command(name: str, options: Answers) -> str:
    defaults, file = vars(build_parser().parse_args([name, "FILE"])), str(options["file"])
    stated = {key: value for key, value in options.items() if key != "file" and value != defaults[key]}
    return f"priorscope {name} {_word('./' * file.startswith('-') + file)} {_flags(stated)}"


def _ask(question: Question) -> Answers:
    numbered, key = {str(number): option for number, option in enumerate(question.options, 1)}, question.several
    print(question.text, *(f"{number:>3}  {option.meaning}" for number, option in numbered.items()), sep="\n")
    while True:
        try:
            # `input` would miss a Ctrl-C that comes while it writes its own prompt.
            print(f"Type a number{', or several' * bool(key and len(numbered) > 1)}: ", end="", flush=True)
            reply = input()
        except (KeyboardInterrupt, EOFError):
            print("\nStopped. Nothing was written.")
            raise SystemExit(STOPPED_STATUS) from None
        chosen = [numbered[word].answers if word in numbered else {} for word in reply.replace(",", " ").split()]
        if chosen and all(chosen) and (len(chosen) == 1 or all(list(each) == [key] for each in chosen)):
            print()
            return {key: [*dict.fromkeys(name for each in chosen for name in each[key])]} if chosen[1:] else chosen[0]


def _flags(answers: Answers) -> str:
    """Spell them as they are typed. A list repeats its flag."""
    words = []
    for key, value in answers.items():
        flag = "-n" if key == "n" else f"--{key.replace('_', '-')}"
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, bool):
                words.append(flag if each else f"--no-{flag[2:]}")
            else:
                words.append(flag + " ="[str(each).startswith("-")] + _word(str(each)))
    return " ".join(words)


def _word(text: str) -> str:
    """Quote it for a shell, so that no control character reaches the terminal."""
    escaped = text.encode("unicode_escape").decode().replace("'", "\\'")
    return shlex.quote(text) if text.isprintable() else f"$'{escaped}'"
