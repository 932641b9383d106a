package org.sleuthkit.autopsy.ingest;

import java.util.function.BooleanSupplier;
import org.sleuthkit.datamodel.Content;

public final class IngestJobContext {
    private final long jobId;
    private final Content dataSource;
    private final BooleanSupplier cancelled;

    public IngestJobContext(long jobId, Content dataSource, BooleanSupplier cancelled) {
        this.jobId = jobId;
        this.dataSource = dataSource;
        this.cancelled = cancelled;
    }

    public long getJobId() { return jobId; }

    public Content getDataSource() { return dataSource; }

    public boolean fileIngestIsCancelled() { return cancelled.getAsBoolean(); }
}
