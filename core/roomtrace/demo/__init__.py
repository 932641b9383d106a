"""`roomtrace demo`: synthetic rooms, and a small case made of them."""
