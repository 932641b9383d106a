package org.sleuthkit.autopsy.ingest;

public interface IngestModuleIngestJobSettings extends java.io.Serializable {
    long getVersionNumber();
}
