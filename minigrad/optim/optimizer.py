"""What all optimisers share: groups of parameters, their state, and the guards on a step."""

import copy
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from minigrad.engine.mode import grad_mode
from minigrad.ops.op import listener
from minigrad.state.frames import warn
from minigrad.tensors import NonFiniteError, Tensor, enable_grad, float64
from minigrad.tensors.memory import updates
from minigrad.tensors.memory.storage import LOCK
from minigrad.trees import tree_map
from minigrad.utils.overrides import Subclassable

Group: TypeAlias = dict[str, Any]
State: TypeAlias = dict[str, Any]
Params: TypeAlias = Iterable[Tensor] | Iterable[Group]

required: Any = object()
"""In an optimiser's defaults, it marks a setting that each group must give."""


class Optimizer(Subclassable):
    """Updates parameters from their gradients.

    To write your own, define `step` as in PyTorch, and keep what you need in `self.state[p]`. Or
    define `update`, which changes nothing itself: its steps then get the guards of the built-in
    optimisers, against divergence and a forgotten `backward` or `zero_grad`.

    Args:
        params: The tensors to train, or groups such as `{"params": [w], "lr": 0.1}`. A group may
            carry keys of your own.
        defaults: The settings of a group that does not give its own.

    >>> class SignSGD(optim.Optimizer):
    ...     def update(self, p, g, state, group):
    ...         return p - group["lr"] * g.sign(), state
    >>> w = mg.tensor([1.0, -2.0], requires_grad=True)
    >>> (w * w).sum().backward()
    >>> SignSGD([w], {"lr": 0.5}).step()
    >>> w
    tensor([ 0.5000, -1.5000], requires_grad=True)
    """

    _warned_of_zero_grad = False
    _rates_from = "defaults"  # Schedulers ask whether a checkpoint or a schedule set them last.

    def __init__(self, params: Params, defaults: Group) -> None:
        self.defaults = defaults
        self.param_groups: list[Group] = []
        self.state: defaultdict[Tensor, State] = defaultdict(dict)
        if not isinstance(params, Iterable) or isinstance(params, Tensor):
            raise TypeError("an optimiser takes a list of tensors: pass model.parameters() or [w]")
        items: list[Any] = list(params)
        if not items:
            raise ValueError(
                "the optimiser got no parameters. A module's own tensors must be nn.Parameter, "
                "and a generator such as model.parameters() can be used only once."
            )
        for group in items if isinstance(items[0], dict) else [{"params": items}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Group) -> None:
        """Add parameters with settings of their own, as in `{"params": [w], "lr": 0.1}`."""
        given = param_group["params"]
        params = [given] if isinstance(given, Tensor) else list(given)
        for p in params:
            if not isinstance(p, Tensor):
                raise TypeError(f"an optimiser updates tensors, not {type(p).__name__}")
            if not p.is_leaf:
                raise ValueError(
                    f"this tensor is the result of {p.grad_fn}, and only leaves get a .grad. "
                    "Set the flag last, as in (randn(3) * 0.1).requires_grad_()."
                )
        if any(not set(params).isdisjoint(group["params"]) for group in self.param_groups):
            raise ValueError("a parameter is in two groups: keep it in the one that should apply")
        group = {**self.defaults, **param_group, "params": list(dict.fromkeys(params))}
        if missing := [name for name, value in group.items() if value is required]:
            raise ValueError(f"{type(self).__name__} needs a value for {missing[0]}")
        self._check_settings(group)
        self.param_groups.append(group)

    def _check_settings(self, group: Group) -> None:
        """Raise if a group that is being added or loaded does not suit this optimiser."""

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the gradients, before the next backward pass adds to them."""
        for group in self.param_groups:
            updates.zero_grads(group["params"], set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient. A `closure` is called first, for its loss."""
        loss = None if closure is None else enable_grad(closure)()
        recording, results, tensors = grad_mode.get(), [], list[Tensor]()
        with LOCK:  # Another thread's step must not come between a read and its write.
            try:  # This is `no_grad`, in a form that Ctrl-C cannot leave in force.
                grad_mode.set(False)
                for group in map(with_numbers, self.param_groups):
                    for p in group["params"]:
                        if (g := p.grad) is not None:
                            new, state = self.update(p, g, self.state.get(p, {}), group)
                            results.append((p, new, state, group))
                            tensors += new, *state.values()
            finally:
                grad_mode.set(recording)
            if not updates.are_finite(*tensors):
                for p, new, state, group in results:
                    check_divergence(p, new, state.values(), group)
            use_gradients(self, [result[0] for result in results])
            # Nothing has been written so far, so a step that raises leaves the model as it was.
            writes = []
            for p, new, state, _ in results:
                writes.append((p, new))
                for name, x in state.items():
                    if name in self.state[p]:
                        writes.append((self.state[p][name], x))
                    else:
                        self.state[p][name] = x.clone()
            updates.assign_all(writes, add_up=True)
        return loss

    def update(self, p: Tensor, g: Tensor, state: State, group: Group) -> tuple[Tensor, State]:
        """A parameter's next value and next state, given its gradient. It must change nothing.

        The state is a dict of tensors, and empty at first. Nothing in here is recorded.
        """
        raise NotImplementedError("an optimiser needs a method update(p, g, state, group) or step")

    def state_dict(self) -> dict[str, Any]:
        """A copy of the state and the settings, with each parameter's number in its place."""
        numbers: dict[Tensor, int] = defaultdict(itertools.count().__next__)
        groups = [{**g, "params": [numbers[p] for p in g["params"]]} for g in self.param_groups]
        state = {numbers.get(p, p): entries for p, entries in self.state.items()}
        return {"state": _copied(state), "param_groups": _copied(groups)}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take on a copy of what `state_dict` returned, or else raise and change nothing."""
        if not {"state", "param_groups"} <= state_dict.keys():
            raise ValueError("this is no optimiser's state dict: pass what state_dict() returned")
        saved, groups = state_dict["param_groups"], self.param_groups
        theirs, ours = ([len(group["params"]) for group in each] for each in (saved, groups))
        if theirs != ours:
            raise misfit(f"its groups have {theirs} parameters, and the optimiser's have {ours}")
        params = {i: p for a, b in zip(saved, groups) for i, p in zip(a["params"], b["params"])}
        state: defaultdict[Tensor, State] = defaultdict(dict)
        for key, entries in _copied(state_dict["state"]).items():
            p = params.get(key, key)
            state[p] = self._fitted(entries, p) if key in params else entries
        groups = [{**_copied(a), "params": b["params"]} for a, b in zip(saved, groups)]
        for group in groups:
            self._check_settings(group)
        self.__setstate__({"state": state, "param_groups": groups})
        self._rates_from = "checkpoint"

    def _fitted(self, state: State, p: Tensor) -> State:
        """A parameter's saved state, in that parameter's type of float."""
        state = dict(tree_map(lambda x: x.to(p.dtype) if _is_float(x) and x.ndim else x, state))
        if _is_float(state.get("step")):
            state["step"] = state["step"].to(float64)  # float32 stops counting at 2**24
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        # As in PyTorch, a subclass may extend this to amend what was loaded or unpickled.
        vars(self).update(state)

    def __repr__(self) -> str:
        groups = [{k: v for k, v in group.items() if k != "params"} for group in self.param_groups]
        return f"{type(self).__name__}({', '.join(map(str, groups))})"


def _is_float(x: object) -> bool:
    return isinstance(x, Tensor) and x.dtype.kind == "f"


def _copied(tree: Any) -> Any:
    return tree_map(lambda x: x.detach().clone() if isinstance(x, Tensor) else copy.copy(x), tree)


def misfit(reason: str) -> ValueError:
    """The error for a state dict that belongs to another optimiser."""
    return ValueError(
        f"the state dict does not fit this optimiser, so nothing was loaded: {reason}. "
        "Build the optimiser as it was when saved."
    )


def with_numbers(group: Group) -> Group:
    """A setting may be a tensor, whose type must not become that of the parameters."""
    if told := listener.get():  # In its copy, the settings that change are a program's inputs.
        group = told.on_step(group)
    if Tensor not in map(type, group.values()):
        return group
    return {k: x.item() if type(x) is Tensor and x.numel() == 1 else x for k, x in group.items()}


def use_gradients(optimizer: Optimizer, params: list[Tensor]) -> None:
    """Name the two usual mistakes in a training loop: no `backward`, and no `zero_grad`."""
    if not (states := updates.use_grads(params)):
        raise RuntimeError(
            "step() found no gradients. Call loss.backward() after zero_grad() and before "
            "step(), and check that the loss is computed from this optimiser's parameters."
        )
    if "carried over" in states and not optimizer._warned_of_zero_grad:
        optimizer._warned_of_zero_grad = True
        warn(
            "this step's gradients were added to those of the step before. "
            "Call optimizer.zero_grad() before each backward()."
        )


def check_divergence(p: Tensor, new: Tensor, state: Iterable[Tensor], group: Group) -> None:
    """Raise if a parameter's next value or state has become NaN or infinite."""
    # An entry that was infinite on purpose, such as a mask, may stay so.
    kept = ~new.isfinite() & (new == p)
    if all((x.isfinite() | kept).all() for x in (new, *state)):
        return
    than = f" than {group['lr']:g}" if isinstance(group.get("lr"), int | float) else ""
    raise NonFiniteError(
        f"training has diverged: this step would make {p.name or 'a parameter'} of shape "
        f"{p.shape} NaN or infinite, so no weight was changed. Try a lower learning rate{than}, "
        "or scale the inputs to about 1. If a gradient was NaN from the start, "
        "autograd.detect_anomaly() finds the op."
    )
