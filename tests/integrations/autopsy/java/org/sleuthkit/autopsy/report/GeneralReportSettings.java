package org.sleuthkit.autopsy.report;

import java.util.List;

public class GeneralReportSettings {
    private String reportDirectoryPath;
    private List<Long> selectedDataSources;

    public String getReportDirectoryPath() { return reportDirectoryPath; }

    public List<Long> getSelectedDataSources() { return selectedDataSources; }
}
