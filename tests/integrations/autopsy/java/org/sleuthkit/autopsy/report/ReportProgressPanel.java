package org.sleuthkit.autopsy.report;

import java.util.List;
import org.sleuthkit.autopsy.CallRecorder;

public class ReportProgressPanel {
    public enum ReportStatus { QUEUING, RUNNING, COMPLETE, CANCELED, ERROR }

    private ReportStatus status = ReportStatus.QUEUING;

    public ReportStatus getStatus() { return status; }

    public void start() { status = ReportStatus.RUNNING; }

    public void setIndeterminate(boolean indeterminate) {}

    public void setMaximumProgress(int max) {}

    public void increment() {}

    public void updateStatusLabel(String statusMessage) {}

    public void complete(ReportStatus reportStatus) { complete(reportStatus, ""); }

    public void complete(ReportStatus reportStatus, String statusMessage) {
        status = reportStatus;
        CallRecorder.recordCall("completed", List.of(reportStatus, statusMessage));
    }
}
