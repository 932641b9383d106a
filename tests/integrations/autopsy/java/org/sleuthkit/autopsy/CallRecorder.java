package org.sleuthkit.autopsy;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Records the module's calls to the test doubles. Every other class under this package is a test double of the class
 * with its name in Autopsy 4.20, with the same signatures for the methods that it has.
 */
public final class CallRecorder {
    private static Map<String, List<Object>> calls = new HashMap<>();

    public static synchronized void recordCall(String category, Object value) {
        calls.computeIfAbsent(category, key -> new ArrayList<>()).add(value);
    }

    public static synchronized Map<String, List<Object>> drainCalls() {
        Map<String, List<Object>> drained = calls;
        calls = new HashMap<>();
        return drained;
    }
}
