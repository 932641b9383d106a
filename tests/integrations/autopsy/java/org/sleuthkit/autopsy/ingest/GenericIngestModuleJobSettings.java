package org.sleuthkit.autopsy.ingest;

import java.util.HashMap;

public class GenericIngestModuleJobSettings implements IngestModuleIngestJobSettings {
    private final HashMap<String, String> values = new HashMap<>();

    @Override
    public long getVersionNumber() { return 1; }

    public String getSetting(String key) { return values.get(key); }

    public void setSetting(String key, String value) { values.put(key, value); }
}
