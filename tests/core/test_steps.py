import threading

import pytest

from toolrank._steps import Emit, adrive, aiterate, blocking, drive, iterate


def protocol(log):
    try:
        yield Emit((yield 2))
        try:
            yield 0
        except ZeroDivisionError:
            yield Emit("recovered")
        return (yield from blocking(threading.current_thread))
    finally:
        log.append("closed")


def divide(number):
    return 10 // number


async def adivide(number):
    return divide(number)


def test_the_sync_drivers():
    assert list(iterate(protocol([]), divide)) == [5, "recovered"]
    assert drive(protocol([]), divide) is threading.current_thread()


@pytest.mark.anyio
async def test_the_async_drivers_keep_blocking_work_off_the_loop():
    assert [item async for item in aiterate(protocol([]), adivide)] == [5, "recovered"]
    assert await adrive(protocol([]), adivide) is not threading.current_thread()


def test_an_unhandled_failure_reaches_the_caller():
    with pytest.raises(TypeError):
        drive(protocol([]), len)


def test_stopping_early_closes_the_protocol():
    log = []
    items = iterate(protocol(log), divide)
    next(items)
    items.close()
    assert log == ["closed"]
