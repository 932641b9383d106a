package org.sleuthkit.autopsy.ingest;

import org.sleuthkit.autopsy.CallRecorder;

public final class IngestServices {
    public static IngestServices getInstance() { return new IngestServices(); }

    public void postMessage(IngestMessage message) { CallRecorder.recordCall("inbox", message); }
}
