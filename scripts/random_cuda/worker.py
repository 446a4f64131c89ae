"""Keeps the GPU in a process of its own, which is replaced after a kernel faults or hangs."""
import multiprocessing
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from random_cuda.device import Device, Outcome, Run
from random_cuda.driver import DriverError
from random_cuda.generator import Kernel

START_SECONDS = 60


class Crash(Exception):
    """A kernel faulted or hung, or its module could not be loaded."""


def serve(connection: Connection, digest_cubin: Path) -> None:
    try:
        device = Device(digest_cubin)
        connection.send([])
        while True:
            connection.send(device.run(*connection.recv()))
    except DriverError as error:
        connection.send(Crash(str(error)))
    except (EOFError, KeyboardInterrupt):
        pass


class Worker:
    def __init__(self, digest_cubin: Path, patience: float) -> None:
        self.digest_cubin, self.patience = digest_cubin, patience
        self.process: BaseProcess | None = None

    def start(self) -> None:
        # A forked child could not use the driver, which its parent has already started.
        context = multiprocessing.get_context('spawn')
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, self.digest_cubin), daemon=True)
        self.process.start()
        theirs.close()
        try:
            self.receive(START_SECONDS)
        except Crash as crash:
            raise DriverError(f'cannot set up the GPU: {crash}') from crash

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.join()
            self.connection.close()
            self.process = None

    def receive(self, seconds: float) -> list[Outcome]:
        try:
            reply = self.connection.recv() if self.connection.poll(seconds) else Crash('it does not finish')
        except EOFError:
            reply = Crash('the process that ran it died')
        if isinstance(reply, Crash):
            self.stop()
            raise reply
        return list(reply)

    def run(self, kernel: Kernel, runs: list[Run]) -> list[Outcome]:
        if not self.process:
            self.start()
        self.connection.send((kernel, runs))
        return self.receive(self.patience)
