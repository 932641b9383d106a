package org.sleuthkit.autopsy.report;

public abstract class GeneralReportModuleAdapter {
    public abstract String getName();

    public abstract String getDescription();

    public String getRelativeFilePath() { return null; }

    public boolean supportsDataSourceSelection() { return false; }

    public javax.swing.JPanel getConfigurationPanel() { return null; }

    public void generateReport(GeneralReportSettings settings, ReportProgressPanel progressPanel) {}
}
