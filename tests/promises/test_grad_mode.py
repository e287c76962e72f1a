"""Promises: grad mode is per thread and task, and survives an error."""

import asyncio
import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import minigrad as mg
from helpers import leaf


class TestGradMode:
    def test_per_thread(self):
        inside, done = threading.Event(), threading.Event()

        def rest():
            with mg.no_grad():
                inside.set()
                done.wait(10)
                return (leaf(1) * 2).requires_grad

        with ThreadPoolExecutor() as pool:
            other = pool.submit(rest)
            inside.wait(10)
            ours = (leaf(1) * 2).requires_grad
            done.set()
        assert (ours, other.result()) == (True, False)

    def test_per_task(self):
        async def records():
            await asyncio.sleep(0)
            return (leaf(1) * 2).requires_grad

        async def both():
            return await asyncio.gather(mg.no_grad()(records)(), records())

        assert asyncio.run(both()) == [False, True]

    def test_a_paused_generator_leaves_its_caller_alone(self):
        @mg.no_grad
        def modes():
            yield mg.is_grad_enabled()
            with mg.enable_grad():
                inner = mg.is_grad_enabled()
            yield inner

        assert [(mode, mg.is_grad_enabled()) for mode in modes()] == [(False, True), (True, True)]

    def test_a_paused_async_generator_leaves_its_caller_alone(self):
        @mg.no_grad
        async def modes():
            for _ in range(2):
                await asyncio.sleep(0)
                yield mg.is_grad_enabled()

        async def main():
            return [(mode, mg.is_grad_enabled()) async for mode in modes()]

        assert asyncio.run(main()) == [(False, True)] * 2

    @pytest.mark.parametrize("where", ["forward", "backward"])
    @pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
    def test_after_an_interrupted_pass(self, where, error):
        failing = {where}

        def passed_on(stage, x):
            if stage in failing:
                raise error
            return x

        class Flaky(mg.autograd.Function):
            forward = staticmethod(lambda ctx, x: passed_on("forward", x))
            backward = staticmethod(lambda ctx, g: passed_on("backward", g))

        a, b, settings = leaf(2), leaf(3), np.geterr()
        with pytest.raises(error):
            loss = Flaky.apply(a) * b
            loss.backward()
        assert mg.is_grad_enabled() and np.geterr() == settings
        assert a.grad is None and b.grad is None
        failing.clear()
        (loss if where == "backward" else Flaky.apply(a) * b).backward()
        assert (a.grad.item(), b.grad.item()) == (3, 2)


def test_one_switch_may_be_entered_again():
    switch = mg.no_grad()
    with contextlib.ExitStack() as stack:
        stack.enter_context(switch)
        with mg.enable_grad():
            with switch:
                assert not mg.is_grad_enabled()
            assert mg.is_grad_enabled()
        assert not mg.is_grad_enabled()
    assert mg.is_grad_enabled()


def test_a_plain_call_lasts_until_the_block_around_it_ends():
    with mg.enable_grad():
        mg.set_grad_enabled(False)
        with mg.set_grad_enabled(True):
            assert mg.is_grad_enabled()
        assert not mg.is_grad_enabled()
    assert mg.is_grad_enabled()
