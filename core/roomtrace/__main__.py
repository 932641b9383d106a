from roomtrace.cli import main

main()
