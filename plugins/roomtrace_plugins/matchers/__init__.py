"""Built-in matchers, for `roomtrace compare`."""
