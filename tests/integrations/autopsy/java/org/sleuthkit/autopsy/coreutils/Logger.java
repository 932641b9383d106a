package org.sleuthkit.autopsy.coreutils;

import java.util.logging.LogRecord;
import org.sleuthkit.autopsy.CallRecorder;

public final class Logger extends java.util.logging.Logger {
    private Logger(String name) { super(name, null); }

    public static Logger getLogger(String name) { return new Logger(name); }

    @Override
    public void log(LogRecord record) { CallRecorder.recordCall("log", record.getLevel() + " " + record.getMessage()); }
}
