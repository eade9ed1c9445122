"""Call a function in a user's file, and turn what it raises into one error."""

import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from priorscope.common.errors import PriorscopeError, shortened
from priorscope.config.own_code import OwnFunction


def call(function: OwnFunction, /, *arguments: object, **keywords: object) -> Any:
    return user_file(function.path.absolute()).call(function.name, *arguments, **keywords)


class UserFile:
    """A file of the user's. Its functions may import the files beside it, as a script can."""

    def __init__(self, path: Path) -> None:
        self.path, self._folder = path, path.absolute().parent
        self._siblings: dict[str, ModuleType] = {}
        with self.running():
            self._definitions = runpy.run_path(str(path.absolute()))

    def call(self, name: str, /, *arguments: object, **keywords: object) -> Any:
        if not callable(self._definitions.get(name)):
            raise PriorscopeError(f"{self.path} defines no function {name!r}.")
        with self.running():
            return self._definitions[name](*arguments, **keywords)

    @contextmanager
    def running(self) -> Iterator[None]:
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
        return f"Your code failed in {place}: {type(error).__name__}: {shortened(str(error), 500)}"


@cache
def user_file(path: Path) -> UserFile:
    return UserFile(path)
