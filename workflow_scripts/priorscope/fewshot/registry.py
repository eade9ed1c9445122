"""The built-in methods together with a user's own."""

import runpy
import sys
import traceback
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from inspect import getdoc
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from priorscope.common.errors import PriorscopeError, shortened, suggest
from priorscope.config.base import config_error
from priorscope.config.experiments import GENERATE, SCORE, UNCALIBRATED, Decoding
from priorscope.config.plan import OwnMethod
from priorscope.fewshot.evidence import Evidence
from priorscope.fewshot.learners import LEARNERS, Learner
from priorscope.fewshot.methods import LABEL_FIRST_METHODS, METHODS, AnyMethod, Method, takes_answers
from priorscope.fewshot.probes import KINDS

GENERATED_SUFFIX = "_generated"


def built_in_methods() -> dict[str, AnyMethod]:
    return {**METHODS, **LABEL_FIRST_METHODS, **LEARNERS}


def summary_of(name: str) -> str:
    """Return the first paragraph of a built-in method's docstring, which says what its labels come from.

    The report shows it, and a methods paragraph has it after "Labels came from".
    """
    method = built_in_methods()[name]
    docstring = getdoc(method.fit if isinstance(method, Learner) else method.rule) or f"The method {method.title}."
    return docstring.partition("\n\n")[0].replace("\n", " ")


def find_methods(
    names: Iterable[str], user_methods: Mapping[str, OwnMethod], where: str = "methods"
) -> dict[str, AnyMethod]:
    """Look methods up by name. A user's own wins over a built-in one.

    `where` is the config key or flag that the names came from, for the message on a wrong one.
    """
    known = built_in_methods() | {name: _user_method(name, entry) for name, entry in user_methods.items()}
    if unknown := [name for name in names if name not in known]:
        raise config_error(where, f"unknown method {unknown[0]!r}. {suggest(unknown[0], known)}")
    return {name: known[name] for name in names}


class Decoded(NamedTuple):
    method: AnyMethod
    decoding: Decoding

    @property
    def reads_answers(self) -> bool:
        return self.decoding == GENERATE and self.method.reads != "texts"

    @property
    def title(self) -> str:
        return f"{self.method.title} (generated)" if self.reads_answers else self.method.title


def decoded_methods(methods: Mapping[str, AnyMethod], decodings: Collection[Decoding]) -> dict[str, Decoded]:
    """Each method under each decoding that it can use. With both, `affine` on the answers is `affine_generated`."""
    generated = {name: Decoded(method, GENERATE) for name, method in methods.items() if takes_answers(method)}
    if SCORE not in decodings:
        return generated
    decoded = {name: Decoded(method, SCORE) for name, method in methods.items()}
    if GENERATE in decodings:
        for name, each in generated.items():
            if each.reads_answers:
                decoded.setdefault(name + GENERATED_SUFFIX, each)
    return decoded


def _user_method(name: str, entry: OwnMethod) -> Method:
    if name == UNCALIBRATED:
        raise config_error(f"methods.{name}", "this name stands for the uncalibrated model. Choose another.")
    if unknown := [kind for kind in entry.probes if kind not in KINDS]:
        raise config_error(f"methods.{name}.probes", f"unknown probe {unknown[0]!r}. {suggest(unknown[0], KINDS)}")
    return Method(partial(_call_user_function, entry), entry.title or name, entry.sees, tuple(entry.probes))


def _call_user_function(entry: OwnMethod, evidence: Evidence) -> Any:
    return user_file(entry.path.absolute()).call(entry.function.rpartition(":")[2], evidence)


class UserFile:
    """A file of the user's. Its functions may import the files beside it, as a script can."""

    def __init__(self, path: Path) -> None:
        self.path, self._folder = path, path.absolute().parent
        self._siblings: dict[str, ModuleType] = {}
        with self._running():
            self._definitions = runpy.run_path(str(path.absolute()))

    def call(self, name: str, *arguments: object) -> Any:
        if not callable(self._definitions.get(name)):
            raise PriorscopeError(f"{self.path} defines no function {name!r}.")
        with self._running():
            return self._definitions[name](*arguments)

    @contextmanager
    def _running(self) -> Iterator[None]:
        """Let the files beside it be imported, only meanwhile, since another method's may have the same names."""
        loaded, wrote_bytecode = set(sys.modules), sys.dont_write_bytecode
        sys.path.insert(0, str(self._folder))
        sys.modules.update(self._siblings)
        sys.dont_write_bytecode = True  # Python would miss an edit that is made within the same second
        try:
            yield
        except PriorscopeError:
            raise
        except Exception as error:
            raise PriorscopeError(self._describe(error)) from error
        finally:
            sys.dont_write_bytecode = wrote_bytecode
            sys.path.remove(str(self._folder))
            self._siblings = {name: sys.modules.pop(name) for name in set(sys.modules) - loaded if self._owns(name)}

    def _owns(self, module: str) -> bool:
        """Whether a module is one of the files beside it. A library in a virtual environment there is not."""
        place = self._folder / module.partition(".")[0]
        locations = vars(sys.modules[module]).get("__path__") or [vars(sys.modules[module]).get("__file__")]
        return any(
            isinstance(each, str) and (Path(each) == place.with_suffix(".py") or Path(each).is_relative_to(place))
            for each in locations
        )

    def _describe(self, error: Exception) -> str:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(self.path.absolute())]
        place = f"{self.path}, line {lines[-1]}" if lines else str(self.path)
        return f"Your method failed in {place}: {type(error).__name__}: {shortened(str(error), 500)}"


@cache
def user_file(path: Path) -> UserFile:
    return UserFile(path)
