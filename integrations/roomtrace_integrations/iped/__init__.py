"""The IPED task. `RoomtraceTask.py` runs inside IPED, in its own Python 3.9."""
