package org.sleuthkit.autopsy.ingest;

import org.sleuthkit.datamodel.AbstractFile;

public interface FileIngestModule extends IngestModule {
    ProcessResult process(AbstractFile file);
}
