package org.sleuthkit.autopsy.ingest;

public abstract class IngestModuleIngestJobSettingsPanel extends javax.swing.JPanel {
    public abstract IngestModuleIngestJobSettings getSettings();
}
