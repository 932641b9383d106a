"""Which findings of an earlier report a new run would give again, so that they can be reused."""

from roomtrace.ingest.known_hashes import KnownHashes
from roomtrace.plugin_registry import get_plugin_manager
from roomtrace.records.items import Item
from roomtrace.records.provenance import SCHEMA_VERSION, MethodUsed, ReportHeader
from roomtrace.records.settings import Settings
from roomtrace.versions import get_versions


class ReusePolicy:
    """Compares the `earlier` header with the new run's resolved `settings`, `method`, hash lists and timeout."""

    def __init__(
        self,
        earlier: ReportHeader,
        settings: Settings,
        method: MethodUsed,
        known_hashes: KnownHashes,
        timeout_seconds: float,
    ) -> None:
        earlier_settings, versions = earlier.run.settings, get_versions()
        # False if no finding at all is reusable, and the stored vectors are of no use either.
        self.same_analysis = (
            earlier.schema_version == SCHEMA_VERSION
            and earlier.run.versions.get("roomtrace") == versions.libraries["roomtrace"]
            and (earlier.method.name, earlier.method.options) == (method.name, method.options)
            and earlier.method.files == method.files
            and earlier_settings.query.region == settings.query.region
        )
        self._changed_plugins = {name for name, _ in earlier.run.plugins.items() ^ versions.plugins.items()}
        match_plugins = {hook.plugin_name for hook in get_plugin_manager().hook.roomtrace_match.get_hookimpls()}
        self._same_ranking = (
            earlier_settings.revision == settings.revision
            and earlier_settings.query == settings.query
            and self._changed_plugins.isdisjoint(match_plugins)
        )
        self._ranks_all = settings.query.rank_all or settings.query.region is not None
        self._known_hashes = known_hashes
        self._has_longer_timeout = timeout_seconds > earlier.run.time_limit

    def is_reusable(self, item: Item) -> bool:
        """Return whether the finding of `item` still holds, if its mask is unchanged."""
        if item.reason_code == "known_hash":
            return not self._known_hashes.lists or (item.hashes is not None and item.hashes in self._known_hashes)
        if not self.same_analysis or item.carried_over:  # A carried-over finding may be older still.
            return False
        if item.hashes is None:  # Only a link or a device stays unread, whereas access may have been granted.
            return item.status == "skipped" and item.reason_code != "cut_short"
        if item.status in ("skipped", "failed"):  # A new plugin may read it.
            may_finish_now = item.reason_code == "timeout" and self._has_longer_timeout
            return item.reason_code == "container" or not (self._changed_plugins or may_finish_now)
        if any(change.plugin in self._changed_plugins for change in item.changes):
            return False
        return self._same_ranking or not (item.status == "room" or item.candidates or self._ranks_all)
