package org.sleuthkit.autopsy.ingest;

public abstract class IngestModuleFactoryAdapter {
    public abstract String getModuleDisplayName();

    public abstract String getModuleDescription();

    public abstract String getModuleVersionNumber();

    public IngestModuleIngestJobSettings getDefaultIngestJobSettings() { throw new UnsupportedOperationException(); }

    public boolean hasIngestJobSettingsPanel() { return false; }

    public IngestModuleIngestJobSettingsPanel getIngestJobSettingsPanel(IngestModuleIngestJobSettings settings) {
        throw new UnsupportedOperationException();
    }

    public boolean isFileIngestModuleFactory() { return false; }

    public FileIngestModule createFileIngestModule(IngestModuleIngestJobSettings settings) {
        throw new UnsupportedOperationException();
    }
}
