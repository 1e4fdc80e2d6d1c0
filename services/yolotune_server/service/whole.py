"""The parts of the service, put together."""

from yolotune.domain.views import ClusterView
from yolotune.store.protocol import Store
from yolotune_server.records.bulletin import Board
from yolotune_server.records.registry import Registry
from yolotune_server.records.tables import Tables
from yolotune_server.service.jobs import Jobs
from yolotune_server.service.outputs import Outputs
from yolotune_server.service.rate import RequestRate
from yolotune_server.service.reports import Reports
from yolotune_server.service.sources import Sources
from yolotune_server.service.uploads import Uploads
from yolotune_server.service.users import Users
from yolotune_server.service.views import state_of
from yolotune_server.settings import ServerSettings


class Service:
    """Every method blocks on the store, takes the `Caller` that `users.sign_in` gives, and raises to refuse."""

    def __init__(self, store: Store, settings: ServerSettings) -> None:
        self.store, self.settings = store, settings
        self.registry, self.board = Registry(store), Board(store)
        self.users = Users(self.registry, self.board, settings.token.get_secret_value() if settings.token else None)
        self.rate = RequestRate(settings.max_requests_per_minute)
        self.uploads = Uploads(store, self.registry, settings)
        self.sources = Sources(self.uploads, self.registry, settings, store.address)
        self.jobs = Jobs(store, self.registry, self.board, self.sources, settings)
        self.outputs = Outputs(store)
        self.reports = Reports(store, self.outputs)

    def cluster(self, tables: Tables) -> ClusterView:
        bulletin = self.board.latest
        states = [state_of(record, bulletin) for record in tables.open_jobs]
        return ClusterView(
            error=bulletin.error,
            nodes=bulletin.nodes,
            gpus=bulletin.gpus,
            gpus_in_use=sum(standing.gpus for standing in bulletin.jobs.values()),
            cpus=bulletin.cpus,
            cpus_in_use=sum(standing.cpus for standing in bulletin.jobs.values()),
            running_jobs=states.count("running"),
            queued_jobs=states.count("queued"),
        )
