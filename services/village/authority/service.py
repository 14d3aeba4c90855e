"""The authority service, put together from its parts."""

from village.authority import capabilities, leases
from village.authority.rebuild import MIGRATIONS
from village.authority.schemas import Lease, NewLease
from village.contracts.ids import OPERATOR
from village.core.errors import Forbidden
from village.runtime.client import Origin
from village.runtime.context import ServiceContext
from village.runtime.database import Database
from village.runtime.outbox import Outbox, OutboxJournal
from village.runtime.refusals import RefusalStore


class Authority:
    """Owns the database, and the capabilities and the leases that share it."""

    def __init__(self, context: ServiceContext, journal: OutboxJournal) -> None:
        self.context = context
        self._database = Database(context.layout.database("authority"), MIGRATIONS)
        self.refusals = RefusalStore(self._database)
        self.outbox = Outbox(self._database, journal)
        self.capabilities = capabilities.Capabilities(self._database, context)
        self.leases = leases.LeaseQueue(self._database, context)

    async def lease(self, request: NewLease, origin: Origin) -> Lease:
        """Queues a lease for the operator, or for a resident who has the gpu capability."""
        if request.resident == OPERATOR:
            return await self.leases.request(OPERATOR, request, origin)
        if "gpu" not in self.capabilities.list_held(request.resident)[0].capabilities:
            raise Forbidden(f"{request.resident} does not have the gpu capability.")
        return await self.leases.request(self.capabilities.find_resident(request.resident).key, request, origin)

    async def verify(self) -> None:
        await self.outbox.verify(*capabilities.LEDGERS, *leases.LEDGERS)

    async def close(self) -> None:
        await self._database.close()
