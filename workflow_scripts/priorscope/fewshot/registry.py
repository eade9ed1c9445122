"""The built-in methods together with a user's own."""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from inspect import getdoc
from typing import NamedTuple

from priorscope.common.errors import suggest
from priorscope.config.base import config_error
from priorscope.config.experiments import DEFAULT, GENERATE, SCORE, UNCALIBRATED, Decoding
from priorscope.config.own_code import MethodWithProbes
from priorscope.fewshot.learners import LEARNERS, Learner
from priorscope.fewshot.methods import LABEL_FIRST_METHODS, METHODS, AnyMethod, Method, Rule, takes_answers
from priorscope.fewshot.probes import KINDS
from priorscope.fewshot.prompt import ROLES
from priorscope.fewshot.user_code import call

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
    names: Iterable[str], user_methods: Mapping[str, MethodWithProbes], where: str = "methods"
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


def _user_method(name: str, entry: MethodWithProbes) -> Method:
    if name == UNCALIBRATED:
        raise config_error(f"methods.{name}", "this name stands for the uncalibrated model. Choose another.")
    if taken := [kind for kind in entry.own_probes if kind in KINDS or kind in ROLES]:
        raise config_error(f"probes.{taken[0]}", "this name is a built-in prompt's. Choose another.")
    if unknown := [kind for kind in entry.probes if kind not in KINDS | entry.own_probes]:
        advice = f"{suggest(unknown[0], KINDS)} One of your own goes under the top level's `probes`."
        raise config_error(f"methods.{name}.probes", f"unknown probe {unknown[0]!r}. {advice}")
    variants: dict[str, Rule] = {
        ", ".join(f"{key}={value}" for key, value in values.items()) or DEFAULT: partial(call, entry, **values)
        for values in entry.combinations
    }
    first = next(iter(variants.values()))
    return Method(
        first, entry.title or name, entry.sees, tuple(entry.probes), variants=variants, own_probes=entry.own_probes
    )
