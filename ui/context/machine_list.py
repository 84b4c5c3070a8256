"""The other machines, as the supervisor last listed them."""

from ...protocol.machines import ListMachines, MachineJson
from .requests import Requests


class MachineList:
    def __init__(self, requests: Requests) -> None:
        self._requests = requests
        self.all: list[MachineJson] = []
        self.is_loaded = False
        self.refresh = requests.refresher(self.load)

    async def load(self) -> None:
        self.all = await self._requests.ask(ListMachines())
        self.is_loaded = True
