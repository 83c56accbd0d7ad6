"""Puts any kind of callable behind the proxy, as a callable of the same kind."""

import asyncio
import functools
import inspect
import re
import weakref
from collections.abc import AsyncGenerator, Callable, Collection, Generator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from pairbench.governance.gate.call_state import CallState
from pairbench.governance.gate.decider import in_event_loop
from pairbench.governance.gate.gate import Gate
from pairbench.governance.refusal import AwaitableRefusal, DeferredRefusal, StreamedRefusal
from pairbench.governance.wrappers.parameters import Parameters, layers

_AWAITABLE = re.compile(r"(<class ')?[\w.]*\b(Awaitable|Coroutine|Future|Task)\b")
_FUTURE = re.compile(r"(<class ')?[\w.]*\b(Future|Task)\b")
_STREAM = re.compile(r"(<class ')?[\w.]*\b(Async)?(Generator|Iterator|Iterable)\b")


def wrap(gate: Gate, function: Any, name: str | None, ignore: Collection[str]) -> Any:
    if isinstance(function, classmethod | staticmethod):
        return type(function)(wrap(gate, function.__func__, name, ignore))
    named = next(layer for layer in layers(function) if not isinstance(layer, functools.partial))
    own_name = getattr(named, "__name__", type(named).__name__)
    tool = _Tool(gate, function, name or own_name, Parameters(function, ignore))
    names, takes_any = tool.parameters.names, tool.parameters.takes_any
    gate.decider.argument_names.hold(tool.name, gate.info(tool.name), names, takes_any)
    # What runs first decides the kind: a decorator may turn an async function into a sync one.
    outer = named if inspect.isroutine(named) else type(named).__call__
    governed: Callable[..., Any]
    if inspect.isasyncgenfunction(outer):
        governed = _async_generator_function(tool, tool.start_async)
    elif inspect.isgeneratorfunction(outer):

        def governed(*args: Any, **kwargs: Any) -> Any:
            state = gate.admit(tool.name, tool.parameters.named(args, kwargs))
            if state.cause:
                yield gate.refuse(state)
                return None
            return (yield from tool.relay(state, lambda: function(*args, **kwargs)))

    elif inspect.iscoroutinefunction(outer):

        async def governed(*args: Any, **kwargs: Any) -> Any:
            arguments = tool.parameters.named(args, kwargs)
            return await gate.acall(tool.name, arguments, lambda: function(*args, **kwargs))

    else:

        def governed(*args: Any, **kwargs: Any) -> Any:
            return tool.call(args, kwargs)

    if inspect.isroutine(function):
        return functools.update_wrapper(governed, function)
    # Frameworks build a tool's schema from these, and a partial or an object has none of its own.
    functools.update_wrapper(governed, function, updated=())
    governed.__name__, governed.__doc__ = own_name, named.__doc__ or outer.__doc__
    hints, kept = getattr(outer, "__annotations__", {}), {*tool.parameters.signature.parameters, "return"}
    governed.__annotations__ = {key: hint for key, hint in hints.items() if key in kept}
    return governed


class _Tool:
    def __init__(self, gate: Gate, function: Any, name: str, parameters: Parameters) -> None:
        self.gate, self.function, self.name, self.parameters = gate, function, name, parameters
        inner, returns = layers(function), str(parameters.signature.return_annotation)
        self._awaited = any(map(inspect.iscoroutinefunction, inner)) or bool(_AWAITABLE.match(returns))
        self._gives_future = bool(_FUTURE.match(returns))
        self._streams = bool(_STREAM.match(returns)) or any(
            inspect.isgeneratorfunction(layer) or inspect.isasyncgenfunction(layer) for layer in inner
        )

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A plain function, whose result may be work that has yet to be done."""
        gate, arguments = self.gate, self.parameters.named(args, kwargs)
        state = gate.decide(self.name, arguments)
        # A future runs without being awaited and a coroutine does not, so check it now and keep it a future.
        checks_later = self._awaited and not self._gives_future and in_event_loop()
        if not checks_later:
            gate.decider.run_check(state)
        if (state.needs_check or state.waits) and self._awaited and in_event_loop():
            return self._once_approved(state, arguments, lambda: self.function(*args, **kwargs))
        gate.approve(state, arguments)
        if state.cause:
            return self._refusal(state)
        try:
            result = self.function(*args, **kwargs)
        except BaseException:
            with gate.running(state):
                raise
        return self._followed(state, result)

    def _refusal(self, state: CallState) -> Any:
        refusal = self.gate.refuse(state)
        if getattr(self.function, "__name__", "") == "<lambda>":
            return DeferredRefusal.of(refusal)
        if self._streams:
            return StreamedRefusal.of(refusal)
        # A function that async code calls may return an awaitable without saying so.
        return AwaitableRefusal.of(refusal) if self._awaited or in_event_loop() else refusal

    def _followed(self, state: CallState, result: Any) -> Any:
        """The call ends when the work that it returned does."""
        if isinstance(result, asyncio.Future) and self.gate.filters:
            task = result.get_loop().create_task(self._outcome(state, lambda: result))
            # A task that is cancelled before its first step never reaches the code that audits it.
            task.add_done_callback(lambda _: self.gate.finish(state, "CancelledError"))
            return task
        if isinstance(result, Future) and self.gate.filters:
            return self._filtered_future(state, result)
        if isinstance(result, asyncio.Future | Future):
            result.add_done_callback(functools.partial(self._future_ended, state))
            return result
        follower: Any
        followed = self._streams or self.gate.filters
        if inspect.iscoroutine(result):
            self._awaited, follower = True, self._outcome(state, lambda: result)
        elif followed and inspect.isgenerator(result):
            follower = self.relay(state, lambda: result)
        elif followed and inspect.isasyncgen(result):

            async def started() -> tuple[CallState, Callable[[], Any]]:
                return state, lambda: result

            follower = _async_generator_function(self, started)()
        else:
            self._streams |= inspect.isgenerator(result) or inspect.isasyncgen(result)
            with self.gate.running(state):
                return self.gate.read(state, result)
        weakref.finalize(follower, self.gate.finish, state, "Abandoned")
        return follower

    def _filtered_future(self, state: CallState, raw: Any) -> Any:
        filtered: Future[Any] = Future()

        def ended(_: object) -> None:
            try:
                with self.gate.running(state):
                    value = self.gate.read(state, raw.result())
            except BaseException as error:
                filtered.set_exception(error)
            else:
                filtered.set_result(value)

        raw.add_done_callback(ended)
        return filtered

    def _future_ended(self, state: CallState, future: Any) -> None:
        with suppress(Exception, asyncio.CancelledError), self.gate.running(state):
            self.gate.read(state, future.result())

    async def _once_approved(
        self, state: CallState, arguments: dict[str, Any], run: Callable[[], Any]
    ) -> Any:
        await self.gate.approve_async(state, arguments)
        return self.gate.refuse(state) if state.cause else await self._outcome(state, run)

    async def _outcome(self, state: CallState, run: Callable[[], Any]) -> Any:
        async with self.gate.running_async(state):
            if inspect.isawaitable(result := run()):
                result = await result
            return await self.gate.read_async(state, result)

    async def start_async(self, /, *args: Any, **kwargs: Any) -> tuple[CallState, Callable[[], Any]]:
        arguments = self.parameters.named(args, kwargs)
        state = self.gate.decide(self.name, arguments)
        await self.gate.approve_async(state, arguments)
        return state, lambda: self.function(*args, **kwargs)

    def relay(self, state: CallState, start: Callable[[], Any]) -> Generator[Any, Any, Any]:
        """Like `yield from`, but each item is read as a result."""
        with self.gate.running(state):
            inner = start()
            resume, given = inner.send, None
            while True:
                try:
                    item = resume(given)
                except StopIteration as stop:
                    return stop.value
                item = self.gate.read(state, item)
                try:
                    resume, given = inner.send, (yield item)
                except GeneratorExit:
                    inner.close()
                    raise
                except BaseException as error:
                    resume, given = inner.throw, error


def _async_generator_function(tool: _Tool, admit: Callable[..., Any]) -> Callable[..., Any]:
    """An async generator cannot delegate to another, so this one admits the call and relays its items."""

    async def governed(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        state, start = await admit(*args, **kwargs)
        if state.cause:
            yield tool.gate.refuse(state)
            return
        async with tool.gate.running_async(state):
            inner = start()
            resume, given = inner.asend, None
            while True:
                try:
                    item = await resume(given)
                except StopAsyncIteration:
                    return
                item = await tool.gate.read_async(state, item)
                try:
                    resume, given = inner.asend, (yield item)
                except GeneratorExit:
                    await inner.aclose()
                    raise
                except BaseException as error:
                    resume, given = inner.athrow, error

    return governed
